/* Applies a model of a power sensor (struct sensor_model), and finds the model that a GPU's
 * readings fit, by a grid search and then a pattern search over its window and lag. */
#pragma once

#include "analysis/energy/time_attribution.h"
#include "analysis/result/energy.h"

/* Sets `parts` to each load's weight in a reading. Without LOAD_OVERLAP, they add up to 1. */
void sensor_model_apply(const struct sensor_model *sensor, struct time_attribution *times,
                        const struct power_reading *reading, double *parts);

/* Returns the model with the least squared residuals, but an exponential one only if it fits
 * clearly better than a boxcar. The sensor's update `period`, in nanoseconds, may be UNKNOWN. */
struct sensor_model sensor_model_find(struct time_attribution *times, int64_t period);
