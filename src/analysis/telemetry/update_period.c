#include "analysis/telemetry/update_period.h"

#include "base/clock.h"
#include "model/metric.h"

/* Eight bins to an octave, from 2^17 ns (0.13 ms) to 2^33 ns (8.6 s). */
enum { FIRST_OCTAVE = 17, FEWEST_CHANGES = 8 };

#define LONGEST_PERIOD (1500 * MILLISECOND)

void update_times_add(struct update_times *updates, int64_t time)
{
    int64_t wait = time - updates->last_change;

    if (updates->last_change && wait >> FIRST_OCTAVE > 0) {
        int octave = 63 - __builtin_clzll((uint64_t)wait);
        int bin = (octave - FIRST_OCTAVE) * 8 + (int)(wait >> (octave - 3) & 7);
        if (bin < UPDATE_BINS) {
            updates->bins[bin].count++;
            updates->bins[bin].total += wait;
        }
    }
    updates->last_change = time;
}

/* The mean of the waits near `centre`, which leaves out its multiples. */
static double mean_near(const struct update_times *updates, double centre, int64_t *count)
{
    double total = 0;

    *count = 0;
    for (int bin = 0; bin < UPDATE_BINS; bin++) {
        double n = (double)updates->bins[bin].count, sum = (double)updates->bins[bin].total;
        if (n > 0 && sum / n > 0.55 * centre && sum / n < 1.55 * centre) {
            *count += updates->bins[bin].count;
            total += sum;
        }
    }
    return *count ? total / (double)*count : centre;
}

/* An update that repeats the value goes unseen, so the waits are multiples of the period, blurred
 * by the reading interval. The lower quartile lies in the first of those clusters. */
int64_t update_period(const struct update_times *updates, int64_t reading_interval)
{
    int64_t all = 0, below = 0, near = 0;
    int bin = 0;

    for (int i = 0; i < UPDATE_BINS; i++)
        all += updates->bins[i].count;
    if (all < FEWEST_CHANGES)
        return UNKNOWN;
    while ((below += updates->bins[bin].count) * 4 < all)
        bin++;

    double period = (double)updates->bins[bin].total / (double)updates->bins[bin].count;
    for (int pass = 0; pass < 3; pass++)
        period = mean_near(updates, period, &near);
    bool clear = near * 3 >= all && period > 1.5 * (double)reading_interval;
    return clear && period <= (double)LONGEST_PERIOD ? (int64_t)period : UNKNOWN;
}
