/* Measures one device's energy from its power readings, its energy counter and its utilization.
 * docs/energy.md gives the method. Memory does not grow with the length of the recording. */
#pragma once

#include "analysis/result/energy.h"
#include "model/fact.h"
#include "model/samples.h"

struct energy_meter;

struct energy_meter *energy_meter_new(const struct job *job);

/* Tells the meter when a command ran. Of several commands, it keeps the first start and last end.
 */
void energy_meter_set_job(struct energy_meter *meter, const struct job *job);

/* Takes a column of power, energy, utilization or the power limit, and ignores any other. */
void energy_meter_add(struct energy_meter *meter, const struct samples *samples, size_t column);

/* Says that another file's samples follow. Their energy counter may start from another value. */
void energy_meter_next_file(struct energy_meter *meter);

/* Rejects the energy counter, including its earlier readings, since there is no telling when it
 * went wrong. */
void energy_meter_distrust_counter(struct energy_meter *meter);

/* Integrates the readings that no later batch can precede. Call it on the sink's flush. */
void energy_meter_settle(struct energy_meter *meter);

/* Frees the meter. */
struct energy energy_meter_finish(struct energy_meter *meter);

struct energy energy_unknown(void);

/* Adds the energy of another span of time. */
void energy_add(struct energy *sum, const struct energy *more);
