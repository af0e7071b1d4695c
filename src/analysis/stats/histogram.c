#include "analysis/stats/histogram.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

/* Each doubling is cut into 64 buckets. Below 128, a bucket is one number. */
enum { STEP_BITS = 6, STEPS = 1 << STEP_BITS };

static unsigned bucket_of(int64_t value)
{
    unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll((uint64_t)value | STEPS);
    return shift * STEPS + (unsigned)(value >> shift);
}

static double middle_of(unsigned bucket)
{
    int shift = bucket < 2 * STEPS ? 0 : (int)(bucket / STEPS) - 1;
    return ldexp(bucket - (unsigned)shift * STEPS + 0.5, shift) - 0.5;
}

static void widen(struct histogram *histogram, unsigned bucket)
{
    unsigned from = bucket / STEPS * STEPS, to = from + STEPS;

    if (histogram->buckets) {
        from = MIN(from, histogram->lowest);
        to = MAX(to, histogram->lowest + histogram->bucket_count);
    }
    uint32_t *wider = memory_new((to - from) * sizeof *wider);
    if (histogram->buckets)
        memcpy(wider + (histogram->lowest - from), histogram->buckets,
               histogram->bucket_count * sizeof *wider);
    free(histogram->buckets);
    histogram->buckets = wider;
    histogram->lowest = from;
    histogram->bucket_count = to - from;
}

static inline void add_to_bucket(struct histogram *histogram, unsigned bucket, int64_t more)
{
    if (!histogram->buckets || bucket - histogram->lowest >= histogram->bucket_count)
        widen(histogram, bucket);
    uint32_t *count = &histogram->buckets[bucket - histogram->lowest];
    *count = (uint32_t)MIN(*count + more, UINT32_MAX);
}

static inline void count_in_bucket(struct histogram *histogram, int64_t value, int64_t more)
{
    add_to_bucket(histogram, bucket_of(value), more);
}

static void move_values_to_buckets(struct histogram *histogram)
{
    for (int64_t i = 0; histogram->values && i < histogram->count; i++)
        count_in_bucket(histogram, histogram->values[i], 1);
    free(histogram->values);
    histogram->values = NULL;
}

static void keep_value(struct histogram *histogram, int64_t value)
{
    size_t count = (size_t)histogram->count;

    if (count == 0)
        histogram->min = value;
    if (count == HISTOGRAM_EXACT_MAX) {
        move_values_to_buckets(histogram);
        count_in_bucket(histogram, value, 1);
        return;
    }
    if ((count & (count - 1)) == 0)
        histogram->values =
            memory_checked(realloc(histogram->values, MAX(2 * count, 1) * sizeof value));
    histogram->values[count] = value;
}

void histogram_prefetch(const struct histogram *histogram, int64_t value)
{
    unsigned at = bucket_of(value) - histogram->lowest;

    if (at < histogram->bucket_count)
        __builtin_prefetch(&histogram->buckets[at], 1);
}

static unsigned __int128 square(int64_t value)
{
    return (unsigned __int128)(uint64_t)value * (uint64_t)value;
}

void histogram_add(struct histogram *histogram, int64_t value)
{
    if (histogram->buckets)
        count_in_bucket(histogram, value, 1);
    else
        keep_value(histogram, value);
    histogram->count++;
    add_saturating(&histogram->total, value);
    histogram->min = MIN(histogram->min, value);
    histogram->max = MAX(histogram->max, value);
    histogram->squares += square(value);
}

void histogram_add_many(struct histogram *histogram, int64_t total, int64_t count)
{
    int64_t value = total / count, remainder = total % count;

    /* The remainder counts as that many of the values being 1 more. */
    add_saturating(&histogram->total, remainder);
    histogram->squares += (square(value + 1) - square(value)) * (uint64_t)remainder;
    do
        histogram_add(histogram, value);
    while (--count > 0 && !histogram->buckets);
    if (count == 0)
        return;
    count_in_bucket(histogram, value, count);
    histogram->count += count;
    add_saturating(&histogram->total, value * count);
    histogram->squares += square(value) * (uint64_t)count;
}

void histogram_merge(struct histogram *histogram, struct histogram *from)
{
    struct histogram before = *histogram;

    if (histogram->count == 0) {
        *histogram = *from;
        *from = before;
        return;
    }
    for (int64_t i = 0; from->values && i < from->count; i++)
        histogram_add(histogram, from->values[i]);
    if (from->buckets) {
        move_values_to_buckets(histogram);
        for (unsigned i = 0; i < from->bucket_count; i++)
            add_to_bucket(histogram, from->lowest + i, from->buckets[i]);
        histogram->min = MIN(histogram->min, from->min);
        histogram->max = MAX(histogram->max, from->max);
    }
    histogram->count = before.count + from->count;
    histogram->squares = before.squares + from->squares;
    histogram->total = before.total;
    add_saturating(&histogram->total, from->total);
    histogram_free(from);
    *from = (struct histogram){0};
}

double histogram_mean(const struct histogram *histogram)
{
    return (double)histogram->total / (double)histogram->count;
}

static int compare_values(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* The value that has `below` smaller values before it. */
static double value_at(const struct histogram *histogram, int64_t below)
{
    unsigned at = 0;

    while (at + 1 < histogram->bucket_count && (below -= histogram->buckets[at]) >= 0)
        at++;
    return fmin(fmax(middle_of(histogram->lowest + at), (double)histogram->min),
                (double)histogram->max);
}

double histogram_median(const struct histogram *histogram)
{
    int64_t sorted[HISTOGRAM_EXACT_MAX], low = (histogram->count - 1) / 2,
                                         high = histogram->count / 2;

    if (histogram->buckets)
        return (value_at(histogram, low) + value_at(histogram, high)) / 2;
    memcpy(sorted, histogram->values, (size_t)histogram->count * sizeof *sorted);
    qsort(sorted, (size_t)histogram->count, sizeof *sorted, compare_values);
    return ((double)sorted[low] + (double)sorted[high]) / 2;
}

/* The squares are taken about the mean's integer part, in integers, so nothing cancels. */
double histogram_deviation(const struct histogram *histogram)
{
    int64_t whole = histogram->total / histogram->count, rest = histogram->total % histogram->count;
    unsigned __int128 squares = histogram->squares - square(whole) * (uint64_t)histogram->count -
                                (unsigned __int128)2 * (uint64_t)whole * (uint64_t)rest;
    double count = (double)histogram->count;

    return count < 2
               ? 0
               : sqrt(fmax((double)squares - (double)rest * (double)rest / count, 0) / (count - 1));
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->values);
    free(histogram->buckets);
}
