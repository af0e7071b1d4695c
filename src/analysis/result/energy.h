/* The energy figures of the result, in joules. An int64_t time is in nanoseconds. A double that is
 * not known is NaN. docs/energy.md gives the methods. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "analysis/stats/estimate.h"
#include "base/clock.h"
#include "base/memory.h"

enum energy_source { ENERGY_UNKNOWN, ENERGY_COUNTER, ENERGY_INTEGRATED };

/* One device's energy. */
struct energy {
    enum energy_source source;
    double joules;
    double counter_joules;    /* what the energy counter gives, whether or not it was used */
    double integrated_joules; /* what the power readings give */
    bool counter_disagrees;
    int64_t counter_resets;
    int64_t covered;   /* the time that `joules` is for */
    int64_t uncovered; /* the time in sampling gaps, whose energy is not counted */
    double idle_watts;
    double above_idle_joules;
    double command_joules;    /* without the idle baseline before and after, if one was recorded */
    int64_t reading_interval; /* the mean time between power readings; or UNKNOWN */
    int64_t update_period;    /* how often the sensor's value really changes; or UNKNOWN */
};

/* A shorter sampling gap is the usual wait for the first reading, and is not reported. */
#define GAP_WORTH_TELLING (200 * MILLISECOND)

/* The job's totals. No total adds a part to a whole that contains it. */
struct energy_totals {
    double gpu;                     /* the job's GPUs */
    double cpu, dram, module, node; /* the whole host's */
    double all;
    double above_idle; /* the part of `gpu` above idle power, if each GPU was seen idle */
    double command;    /* the part of `gpu` while the command ran */
    double gpu_shared; /* the part of `gpu` from GPUs whose figures include someone else's work */

    /* The two parts of `all`. Without a command, everything counts as own. */
    double own, shared;
    bool of_host; /* `gpu` and `own` are the host's, and not known to be one job's */

    /* What `gpu` leaves out. */
    int gpus_unknown, gpus_with_gaps;
    int64_t longest_gaps; /* the largest `uncovered` time of any one GPU */
    int64_t meter_gaps;   /* the same for the host's meters */
};

/* What energy costs. NaN where the user gave no rate: there are no built-in guesses. */
struct tariff {
    double price;  /* per kWh */
    double carbon; /* grams of CO2 per kWh */
};

/* How a power sensor's reading depends on the true power. A reading is the mean over a window that
 * ended `lag` earlier, or else an exponential moving average. */
struct sensor_model {
    int64_t window; /* or the time constant */
    int64_t lag;
    int64_t period; /* between updates */
    bool exponential;
    bool clear; /* it fits the readings clearly better than other models do */
};

enum energy_basis {
    BASIS_NONE,       /* there were no power readings */
    BASIS_UNRESOLVED, /* the fit is too uncertain */
    BASIS_GROUP,      /* it is only known together with other rows */
    BASIS_FITTED,
    BASIS_INTEGRATED, /* a range that was long enough to be measured directly */
};

/* The energy of a kernel or a transfer, or of the GPU work under a range. */
struct row_energy {
    enum energy_basis basis; /* there is a figure to show from BASIS_FITTED up */
    double joules;
    double error;            /* the half-width of the 95% interval */
    int64_t time;            /* of the operations that had power readings */
    double seconds;          /* the same, with overlapping time divided among the operations */
    double measured_seconds; /* the part of `seconds` whose energy needed no fit */
};

enum energy_part_kind { PART_ROW, PART_GROUP, PART_IDLE, PART_UNRESOLVED, PART_REMAINDER };

/* One line of the energy breakdown. */
struct energy_part {
    enum energy_part_kind kind;
    double joules;
    double error; /* the half-width of the 95% interval, or NaN */
    double seconds;
    ARRAY(const struct stats_row *) rows; /* its kernels and transfers, the longest first */
    bool has_idle;                        /* an unresolved part includes idle time */
};

/* The GPUs' energy, divided among their work. It is empty unless some GPU had power and a trace. */
struct energy_attribution {
    ARRAY(struct energy_part) parts;    /* the largest first, then the remainder */
    double measured;                    /* the sum of `parts`: the fitted GPUs' energy */
    bool sampled;                       /* the trace was long, so only a sample of it was fitted */
    ARRAY(struct row_energy) by_name;   /* see result_row_energy() */
    ARRAY(struct sensor_model) sensors; /* see result_sensor_model() */
    ARRAY(double) idle_watts;           /* see result_fitted_idle_watts() */
};

void energy_attribution_free(struct energy_attribution *attribution);

/* What the job's GPUs drew in some time, whatever they were doing. It is empty without power. */
struct wall_energy {
    ARRAY(double) by_name;       /* see result_wall_joules() */
    ARRAY(double) by_step;       /* see result_step_joules() */
    struct estimate median_step; /* of the listed steady steps */
};
