/* Fits the power that each load (time_attribution.h) drew on one GPU, by non-negative least squares
 * with ridge priors, and estimates the errors. docs/energy.md gives the method. */
#pragma once

#include "analysis/energy/sensor_model.h"

/* A figure is not shown if its relative error, at 95%, is larger than this. */
#define FIT_LARGEST_ERROR 0.25

enum { FIT_FEWEST_READINGS = 8 };

struct power_fit {
    const struct time_attribution *times;
    struct sensor_model sensor;
    double watts[UNKNOWNS_MAX]; /* by load */
    struct matrix covariance;
    double spread; /* in watts: how far loads that cannot be told apart may differ */
    /* Each of these gives, for every load, the first load of its set. */
    size_t mix[UNKNOWNS_MAX];   /* collinear loads, which always run in the same proportion */
    size_t group[UNKNOWNS_MAX]; /* loads whose energy is only known together */
    /* For each reading, the sum of the earlier readings' residuals, and of their squares. */
    struct residuals {
        double sum, squares;
    } * residual_sums;
};

void power_fit_make(struct power_fit *fit, struct time_attribution *times,
                    struct sensor_model sensor);
void power_fit_free(struct power_fit *fit);

/* The variance, in J^2, of the energy of running each load for `seconds[load]`. */
double power_fit_variance(const struct power_fit *fit, const double *seconds);

/* The variance, in J^2, of the energy of a whole group, which is given by its first load. */
double power_fit_group_variance(const struct power_fit *fit, size_t group);
