/* Non-negative least squares (NNLS) for a few unknowns, by the normal equations. Memory does not
 * grow with the number of observations. A zeroed regression has no observations. */
#pragma once

#include <stddef.h>

enum { UNKNOWNS_MAX = 32 };

struct matrix {
    double at[UNKNOWNS_MAX][UNKNOWNS_MAX];
};

struct regression {
    size_t size;      /* how many unknowns */
    struct matrix xx; /* X'X; only its lower triangle */
    double xy[UNKNOWNS_MAX], yy;
};

void regression_add(struct regression *regression, const double *x, double y);

/* Adds a ridge prior: one unknown is near `value`, with the weight of that many observations. Each
 * unknown needs a prior before solving, so that the solution is unique. */
void regression_add_prior(struct regression *regression, size_t unknown, double value,
                          double weight);

/* Returns the sum of the squared residuals. */
double regression_solve(const struct regression *regression, double *solution);

/* The solution's covariance, for observations with this variance. */
void regression_covariance(const struct regression *regression, double variance,
                           struct matrix *covariance);
