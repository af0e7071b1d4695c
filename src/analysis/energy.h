/* One device's energy, from its power, its energy counter and its utilisation. docs/energy.md
 * gives the method. Memory does not grow with the length of the recording. */
#pragma once

#include "model/fact.h"
#include "model/samples.h"

enum energy_source { ENERGY_UNKNOWN, ENERGY_COUNTER, ENERGY_INTEGRATED };

/* A double that is not known is NaN. */
struct energy {
    enum energy_source source;
    double joules;
    double counter_joules;    /* what the counter gives, whether or not it was believed */
    double integrated_joules; /* what the power readings give */
    bool counter_disagrees;
    int64_t counter_resets;
    int64_t covered;
    int64_t uncovered; /* gaps, whose energy is not counted */
    double idle_watts;
    double above_idle_joules;
    double command_joules; /* without the baseline, where there is one */
    int64_t reading_interval;
    int64_t update_period;
};

struct energy_meter;

struct energy_meter *energy_meter_new(const struct job *job);

/* Tells the meter when a command ran. Of several, it keeps the first start and the last end. */
void energy_meter_set_job(struct energy_meter *meter, const struct job *job);

/* Takes note of the power limit too, and passes over any other metric. */
void energy_meter_add(struct energy_meter *meter, const struct samples *samples, size_t column);

/* Another recorder's samples follow. Its counter may count from elsewhere. */
void energy_meter_next_file(struct energy_meter *meter);

/* Its earlier readings go unused too: nothing says when it began to run wild. */
void energy_meter_distrust_counter(struct energy_meter *meter);

/* To be called on the sink's flush. */
void energy_meter_settle(struct energy_meter *meter);

/* Once it has had all its samples. UNKNOWN if it cannot be told. */
int64_t energy_meter_update_period(struct energy_meter *meter);

/* Frees the meter. */
struct energy energy_meter_finish(struct energy_meter *meter);

struct energy energy_unknown(void);

/* Adds the energy of another span of time. */
void energy_add(struct energy *sum, const struct energy *more);
