/* Linear least squares for a few unknowns that cannot be negative. Memory does not grow with the
 * observations. A zeroed regression has none. */
#pragma once

#include <stddef.h>

enum { UNKNOWNS_MAX = 32 };

struct matrix {
    double at[UNKNOWNS_MAX][UNKNOWNS_MAX];
};

struct regression {
    size_t size;      /* how many unknowns */
    struct matrix xx; /* only its lower half */
    double xy[UNKNOWNS_MAX], yy;
};

void regression_add(struct regression *regression, const double *x, double y);

/* Says that one unknown is near `value`, with the weight of so many observations. Each unknown
 * needs this before solving, so that there is one answer even where the observations leave it open.
 */
void regression_guess(struct regression *regression, size_t unknown, double value, double weight);

/* Returns the sum of the squared residuals. */
double regression_solve(const struct regression *regression, double *solution);

/* The solution's covariance, for observations with this variance. */
void regression_covariance(const struct regression *regression, double variance,
                           struct matrix *covariance);
