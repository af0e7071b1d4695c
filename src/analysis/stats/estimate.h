/* The median of a series with its uncertainty, and the change from one such median to another.
 * docs/comparing.md gives the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed estimate is unknown. */
struct estimate {
    double value;
    double error;  /* the standard error; it needs a count of 2 */
    int64_t count; /* of the values that it comes from */
};

/* The values are in the order in which they were measured, and are reordered. Neighbours may well
 * be alike, so the error comes from the medians of consecutive batches. */
struct estimate estimate_median(double *values, size_t count);

/* A relative change, such as 0.1 for a tenth more, and its 95% confidence interval. */
struct change {
    double value, low, high;
};

/* The interval is NaN if either estimate has no error. Both values must be above 0. */
struct change estimate_change(struct estimate before, struct estimate after);

/* How many values each series would need for the interval to be likely to leave out `limit`, if the
 * change and the spread stayed as they are; or -1 if a million would not do. */
int64_t estimate_count_to_settle(struct estimate before, struct estimate after, double limit);
