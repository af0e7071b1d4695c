#include "analysis/stats/estimate.h"

#include <math.h>

#include "base/memory.h"

/* The median of a batch of one or two values is their mean. The median of all the values then
 * varies about this much more than the batches show. */
#define MEDIAN_SPREAD 1.2

/* An interval that is narrower by this much leaves out the limit in about four runs of five. */
#define POWER_MARGIN 1.4

enum { BATCHES = 10, TRIMMED_PART = 5, COUNT_MAX = 1000000 };

static int compare_values(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double sort_for_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* How many batches are left when a fifth is trimmed from each end. */
static double count_kept(int64_t count)
{
    int64_t batches = MIN(count, BATCHES), trimmed = batches / TRIMMED_PART;
    return (double)(batches - 2 * trimmed);
}

/* Yuen's standard error of a trimmed mean, from the Winsorized values. */
static double trimmed_error(double *values, size_t count)
{
    size_t trimmed = count / TRIMMED_PART;
    double kept = count_kept((int64_t)count), mean = 0, squares = 0;

    qsort(values, count, sizeof *values, compare_values);
    for (size_t i = 0; i < count; i++) {
        double value = values[MIN(MAX(i, trimmed), count - 1 - trimmed)], excess = value - mean;
        mean += excess / (double)(i + 1);
        squares += excess * (value - mean);
    }
    return sqrt(squares / (kept * (kept - 1)));
}

/* Too few values to trim: the error comes from their median absolute deviation, so that one slow
 * step does not hide a change in the others. The factors for few values are Croux and Rousseeuw's.
 */
static double error_of_few(double *values, size_t count)
{
    static const double corrections[TRIMMED_PART] = {0, 0, 1.196, 1.495, 1.363};
    double median = sort_for_median(values, count);

    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return 1.4826 * corrections[count] * sort_for_median(values, count) / sqrt((double)count);
}

struct estimate estimate_median(double *values, size_t count)
{
    size_t batches = MIN(count, BATCHES);
    double medians[BATCHES];

    if (count == 0)
        return (struct estimate){0};
    for (size_t i = 0; i < batches; i++) {
        size_t from = count * i / batches, until = count * (i + 1) / batches;
        medians[i] = sort_for_median(values + from, until - from);
    }
    double error = (count < (size_t)3 * BATCHES ? MEDIAN_SPREAD : 1) *
                   (count < TRIMMED_PART ? error_of_few : trimmed_error)(medians, batches);
    return (struct estimate){sort_for_median(values, count), error, (int64_t)count};
}

/* The 97.5th percentile of Student's t, which is nearly linear in 1 / freedom. */
static double student(double freedom)
{
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447,
                                   2.365,  2.306, 2.262, 2.228, 2.201};
    size_t last = LENGTH(table) - 1;
    double whole = fmin(fmax(floor(freedom), 1), (double)last);
    double part = (1 / whole - 1 / freedom) / (1 / whole - 1 / (whole + 1));
    const double *below = &table[(size_t)whole - 1];

    return below[0] + part * (below[1] - below[0]);
}

/* Of the interval of the logarithm of the ratio, by Welch's approximation. */
static double half_width(struct estimate before, struct estimate after)
{
    double first = pow(before.error / before.value, 2), second = pow(after.error / after.value, 2);
    double freedom = pow(first + second, 2) / (first * first / (count_kept(before.count) - 1) +
                                               second * second / (count_kept(after.count) - 1));

    return isfinite(freedom) ? student(freedom) * sqrt(first + second) : sqrt(first + second);
}

struct change estimate_change(struct estimate before, struct estimate after)
{
    double ratio = after.value / before.value;
    double factor = before.count > 1 && after.count > 1 ? exp(half_width(before, after)) : NAN;

    return (struct change){ratio - 1, ratio / factor - 1, ratio * factor - 1};
}

static struct estimate with_count(struct estimate estimate, int64_t count)
{
    count = MAX(count, estimate.count);
    return (struct estimate){estimate.value,
                             estimate.error * sqrt((double)estimate.count / (double)count), count};
}

int64_t estimate_count_to_settle(struct estimate before, struct estimate after, double limit)
{
    double distance = fabs(log(after.value / before.value / (1 + limit)));

    for (int64_t count = MIN(before.count, after.count) + 1; count <= COUNT_MAX;
         count += 1 + count / 20) {
        if (POWER_MARGIN * half_width(with_count(before, count), with_count(after, count)) <
            distance)
            return count;
    }
    return -1;
}
