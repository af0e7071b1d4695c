/* Adds up energy without ever adding a part to a whole that contains it, and keeps what is the
 * job's alone apart from what is shared or the host's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

struct summary;

/* Less than this is the usual wait for the first reading. */
#define GAP_WORTH_TELLING (200 * MILLISECOND)

/* In joules; NaN for what was not measured. */
struct energy_totals {
    double gpu;                     /* the job's GPUs */
    double cpu, dram, module, node; /* the whole host's */
    double all;
    double above_idle; /* of `gpu`, if idle was seen on each */
    double command;    /* of `gpu`, without the baseline */
    double gpu_shared; /* of `gpu`: that of the GPUs whose figures include someone else's work */

    /* The two parts of `all`. With no command, all of it is the subject's own. */
    double own, shared;
    bool of_host; /* `gpu` and `own` are not known to be a job's: they are the host's */

    /* What `gpu` leaves out. */
    int gpus_unknown, gpus_with_gaps;
    int64_t longest_gaps; /* the most time that any one of those GPUs went unread */
    int64_t meter_gaps;   /* likewise, of the host's meters */
};

/* Sets summary->energy, and adds a note for each figure that needs one. */
void totals_add_up(struct summary *summary);

/* What energy costs. NaN where the user gave no rate: there are no built-in guesses. */
struct tariff {
    double price;  /* per kWh */
    double carbon; /* grams of CO2 per kWh */
};

double totals_at_rate(double joules, double per_kilowatt_hour);
