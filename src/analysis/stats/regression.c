#include "analysis/stats/regression.h"

#include <math.h>
#include <stdbool.h>

void regression_add(struct regression *regression, const double *x, double y)
{
    for (size_t i = 0; i < regression->size; i++) {
        for (size_t j = 0; x[i] != 0 && j <= i; j++)
            regression->xx.at[i][j] += x[i] * x[j];
        regression->xy[i] += x[i] * y;
    }
    regression->yy += y * y;
}

void regression_add_prior(struct regression *regression, size_t unknown, double value,
                          double weight)
{
    regression->xx.at[unknown][unknown] += weight;
    regression->xy[unknown] += weight * value;
    regression->yy += weight * value * value;
}

/* Cholesky's factor, as if the pinned unknowns had nothing to do with the others. */
static void factor(const struct regression *regression, const bool *pinned, struct matrix *lower)
{
    for (size_t i = 0; i < regression->size; i++) {
        for (size_t j = 0; j <= i; j++) {
            double rest = pinned[i] || pinned[j] ? i == j : regression->xx.at[i][j];
            for (size_t k = 0; k < j; k++)
                rest -= lower->at[i][k] * lower->at[j][k];
            lower->at[i][j] = i == j ? sqrt(fmax(rest, 1e-30)) : rest / lower->at[j][j];
        }
    }
}

static void substitute(const struct matrix *lower, size_t size, double *x)
{
    for (size_t i = 0; i < size; i++) {
        for (size_t k = 0; k < i; k++)
            x[i] -= lower->at[i][k] * x[k];
        x[i] /= lower->at[i][i];
    }
    for (size_t i = size; i-- > 0;) {
        for (size_t k = i + 1; k < size; k++)
            x[i] -= lower->at[k][i] * x[k];
        x[i] /= lower->at[i][i];
    }
}

/* Half of how fast the squared residuals grow with one unknown. */
static double slope(const struct regression *regression, const double *x, size_t i)
{
    double sum = -regression->xy[i];

    for (size_t j = 0; j < regression->size; j++)
        sum += (j <= i ? regression->xx.at[i][j] : regression->xx.at[j][i]) * x[j];
    return sum;
}

/* Murty's method: the first unknown that is negative, or is pinned at 0 and would rather rise,
 * changes sides. */
double regression_solve(const struct regression *regression, double *solution)
{
    const size_t size = regression->size;
    bool pinned[UNKNOWNS_MAX] = {0};
    struct matrix lower;
    double squares = regression->yy;

    for (size_t round = 0; round < 10 * size; round++) {
        size_t wrong = 0;
        factor(regression, pinned, &lower);
        for (size_t i = 0; i < size; i++)
            solution[i] = pinned[i] ? 0 : regression->xy[i];
        substitute(&lower, size, solution);
        while (wrong < size &&
               (pinned[wrong] ? slope(regression, solution, wrong) : solution[wrong]) >= -1e-9)
            wrong++;
        if (wrong == size)
            break;
        pinned[wrong] = !pinned[wrong];
        solution[wrong] = 0;
    }
    for (size_t i = 0; i < size; i++)
        solution[i] = fmax(solution[i], 0);
    for (size_t i = 0; i < size; i++)
        squares += solution[i] * (slope(regression, solution, i) - regression->xy[i]);
    return fmax(squares, 0);
}

void regression_covariance(const struct regression *regression, double variance,
                           struct matrix *covariance)
{
    struct matrix lower;

    factor(regression, (bool[UNKNOWNS_MAX]){0}, &lower);
    for (size_t i = 0; i < regression->size; i++) {
        for (size_t j = 0; j < regression->size; j++)
            covariance->at[i][j] = i == j ? variance : 0;
        substitute(&lower, regression->size, covariance->at[i]);
    }
}
