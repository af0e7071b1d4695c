#include "analysis/tally.h"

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

static void widen(struct tally *tally, unsigned bucket)
{
    unsigned from = bucket / STEPS * STEPS, to = from + STEPS;

    if (tally->buckets) {
        from = MIN(from, tally->lowest);
        to = MAX(to, tally->lowest + tally->bucket_count);
    }
    uint32_t *wider = memory_new((to - from) * sizeof *wider);
    if (tally->buckets)
        memcpy(wider + (tally->lowest - from), tally->buckets, tally->bucket_count * sizeof *wider);
    free(tally->buckets);
    tally->buckets = wider;
    tally->lowest = from;
    tally->bucket_count = to - from;
}

static inline void count_in_bucket(struct tally *tally, int64_t value)
{
    unsigned bucket = bucket_of(value);

    if (!tally->buckets || bucket - tally->lowest >= tally->bucket_count)
        widen(tally, bucket);
    uint32_t *count = &tally->buckets[bucket - tally->lowest];
    *count += *count < UINT32_MAX;
}

static void keep_value(struct tally *tally, int64_t value)
{
    size_t count = (size_t)tally->count;

    if (count == 0)
        tally->first = tally->min = tally->max = value;
    if (count < TALLY_EXACT_MAX) {
        if ((count & (count - 1)) == 0)
            tally->values =
                memory_checked(realloc(tally->values, MAX(2 * count, 1) * sizeof value));
        tally->values[count] = value;
        return;
    }
    for (size_t i = 0; i < count; i++)
        count_in_bucket(tally, tally->values[i]);
    count_in_bucket(tally, value);
    free(tally->values);
    tally->values = NULL;
}

void tally_expect(const struct tally *tally, int64_t value)
{
    unsigned at = bucket_of(value) - tally->lowest;

    if (at < tally->bucket_count)
        __builtin_prefetch(&tally->buckets[at], 1);
}

void tally_add(struct tally *tally, int64_t value)
{
    if (tally->buckets)
        count_in_bucket(tally, value);
    else
        keep_value(tally, value);

    double difference = (double)(value - tally->first);
    tally->count++;
    tally_grow(&tally->total, value);
    tally->min = MIN(tally->min, value);
    tally->max = MAX(tally->max, value);
    tally->sum += difference;
    tally->squares += difference * difference;
}

void tally_add_many(struct tally *tally, int64_t total, int64_t count)
{
    int64_t value = total / count;

    tally_grow(&tally->total, total % count);
    tally->sum += (double)(total % count);
    do
        tally_add(tally, value);
    while (--count > 0 && !tally->buckets);
    if (count == 0)
        return;
    uint32_t *alike = &tally->buckets[bucket_of(value) - tally->lowest];
    double difference = (double)(value - tally->first);
    *alike = (uint32_t)MIN(*alike + count, UINT32_MAX);
    tally->count += count;
    tally_grow(&tally->total, value * count);
    tally->sum += difference * (double)count;
    tally->squares += difference * difference * (double)count;
}

double tally_mean(const struct tally *tally)
{
    return (double)tally->first + tally->sum / (double)tally->count;
}

static int compare_values(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* The value that `below` others come before. */
static double value_at(const struct tally *tally, int64_t below)
{
    unsigned at = 0;

    while (at + 1 < tally->bucket_count && (below -= tally->buckets[at]) >= 0)
        at++;
    return fmin(fmax(middle_of(tally->lowest + at), (double)tally->min), (double)tally->max);
}

double tally_median(const struct tally *tally)
{
    int64_t sorted[TALLY_EXACT_MAX], low = (tally->count - 1) / 2, high = tally->count / 2;

    if (tally->buckets)
        return (value_at(tally, low) + value_at(tally, high)) / 2;
    memcpy(sorted, tally->values, (size_t)tally->count * sizeof *sorted);
    qsort(sorted, (size_t)tally->count, sizeof *sorted, compare_values);
    return ((double)sorted[low] + (double)sorted[high]) / 2;
}

double tally_deviation(const struct tally *tally)
{
    double count = (double)tally->count;
    return count < 2
               ? 0
               : sqrt(fmax(tally->squares - tally->sum * tally->sum / count, 0) / (count - 1));
}

void tally_free(struct tally *tally)
{
    free(tally->values);
    free(tally->buckets);
}
