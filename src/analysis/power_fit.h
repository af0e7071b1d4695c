/* The power that each kind of work drew on one GPU, and how sure that is. docs/energy.md gives the
 * method. */
#pragma once

#include "analysis/response.h"

/* A figure whose uncertainty is a larger part of it is not given. */
#define FIT_LARGEST_ERROR 0.25

enum { FIT_FEWEST_READINGS = 8 };

struct power_fit {
    const struct shares *shares;
    struct response response;
    double watts[UNKNOWNS_MAX];
    struct matrix covariance;
    double spread;            /* how far the power of kinds that cannot be told apart may differ */
    size_t mix[UNKNOWNS_MAX]; /* the first of the kinds that always come in one proportion */
    size_t group[UNKNOWNS_MAX]; /* the first of those whose energy is only known together */
    /* For each reading, the sums of the earlier ones' residuals and of their squares */
    struct residuals {
        double sum, squares;
    } * before;
};

void power_fit_make(struct power_fit *fit, struct shares *shares, struct response response);
void power_fit_free(struct power_fit *fit);

/* The variance of the energy of so many seconds of each kind. */
double power_fit_variance(const struct power_fit *fit, const double *seconds);

/* The same for all of a group. */
double power_fit_group_variance(const struct power_fit *fit, size_t group);
