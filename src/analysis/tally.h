/* The running statistics of numbers that are not negative, such as durations. The median is exact
 * for a few of them, and within 0.8% for any number. A zeroed tally is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { TALLY_EXACT_MAX = 128 };

struct tally {
    int64_t count, total, min, max;
    int64_t first;
    double sum, squares; /* of the differences from `first`, which keeps them small */

    /* The values themselves, and once there are too many, counts of buckets from `lowest` up. */
    int64_t *values;
    uint32_t *buckets;
    unsigned lowest, bucket_count;
};

void tally_add(struct tally *tally, int64_t value);

/* Starts to bring into the cache what tally_add() will touch. */
void tally_expect(const struct tally *tally, int64_t value);

/* Adds `count` values of which only the total is known, as if they were equal. */
void tally_add_many(struct tally *tally, int64_t total, int64_t count);

/* These need a count above 0. The deviation is a sample's, and 0 for one value. */
double tally_mean(const struct tally *tally);
double tally_median(const struct tally *tally);
double tally_deviation(const struct tally *tally);

void tally_free(struct tally *tally);

/* A sum that stops at the largest int64_t. */
static inline void tally_grow(int64_t *total, int64_t more)
{
    if (__builtin_add_overflow(*total, more, total))
        *total = INT64_MAX;
}
