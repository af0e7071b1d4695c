/* The statistics of integers that are not negative, such as durations, in a log-linear histogram.
 * The median is exact for up to HISTOGRAM_EXACT_MAX values, and within 0.8% for more. No figure
 * depends on the order in which values are added or histograms merged. A zeroed histogram is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "analysis/stats/sums.h"

enum { HISTOGRAM_EXACT_MAX = 128 };

struct histogram {
    int64_t count, total, min, max;
    unsigned __int128 squares; /* their sum, modulo 2^128 */

    int64_t *values;   /* the values themselves, while there are few */
    uint32_t *buckets; /* after that, a count for each bucket from `lowest` up */
    unsigned lowest, bucket_count;
};

void histogram_add(struct histogram *histogram, int64_t value);

/* Adds `count` values of which only the total is known, as if they were equal. */
void histogram_add_many(struct histogram *histogram, int64_t total, int64_t count);

/* Starts to bring into the cache what histogram_add() will touch. */
void histogram_prefetch(const struct histogram *histogram, int64_t value);

/* Moves all of `from` into `histogram`, and leaves `from` empty. */
void histogram_merge(struct histogram *histogram, struct histogram *from);

/* These need a count above 0. The deviation is the sample standard deviation, or 0 for one value.
 */
double histogram_mean(const struct histogram *histogram);
double histogram_median(const struct histogram *histogram);
double histogram_deviation(const struct histogram *histogram);

void histogram_free(struct histogram *histogram);
