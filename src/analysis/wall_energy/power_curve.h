/* The energy that the job's GPUs drew, together, as a function of time. It is kept in bins of a
 * millisecond, or wider ones in a job of over nine minutes. */
#pragma once

#include "analysis/power_log.h"
#include "analysis/result/result.h"

/* What the GPUs drew in some time. A zeroed one is of no time. */
struct draw {
    double joules;
    double seconds;
    double known_seconds; /* in which the power was known, as a mean over the GPUs */
};

struct power_curve;

/* NULL unless the job has GPUs, and each has power readings. */
struct power_curve *power_curve_new(const struct result *result, struct power_log *log);

/* Adds what was drawn in the span. */
void power_curve_add(const struct power_curve *curve, struct interval span, struct draw *draw);

/* NaN unless the power was known for nearly all of the time. */
double draw_joules(struct draw draw);

void power_curve_free(struct power_curve *curve);
