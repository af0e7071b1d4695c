#include "analysis/refresh.h"

#include "base/clock.h"
#include "model/metric.h"

/* Eight bins to an octave, from 2^17 ns (0.13 ms) to 2^33 ns (8.6 s). */
enum { FIRST_OCTAVE = 17, FEWEST_CHANGES = 8 };

#define LONGEST_PERIOD (1500 * MILLISECOND)

void refresh_changed(struct refresh *refresh, int64_t time)
{
    int64_t wait = time - refresh->last_change;

    if (refresh->last_change && wait >> FIRST_OCTAVE > 0) {
        int octave = 63 - __builtin_clzll((uint64_t)wait);
        int bin = (octave - FIRST_OCTAVE) * 8 + (int)(wait >> (octave - 3) & 7);
        if (bin < REFRESH_BINS) {
            refresh->bins[bin].count++;
            refresh->bins[bin].total += wait;
        }
    }
    refresh->last_change = time;
}

/* The mean of the waits near `centre`, which leaves out its multiples. */
static double mean_near(const struct refresh *refresh, double centre, int64_t *count)
{
    double total = 0;

    *count = 0;
    for (int bin = 0; bin < REFRESH_BINS; bin++) {
        double n = (double)refresh->bins[bin].count, sum = (double)refresh->bins[bin].total;
        if (n > 0 && sum / n > 0.55 * centre && sum / n < 1.55 * centre) {
            *count += refresh->bins[bin].count;
            total += sum;
        }
    }
    return *count ? total / (double)*count : centre;
}

/* An update that repeats the value goes unseen, so the waits are multiples of the period, blurred
 * by the reading interval. The lower quartile lies in the first of those clusters. */
int64_t refresh_period(const struct refresh *refresh, int64_t reading_interval)
{
    int64_t all = 0, below = 0, near = 0;
    int bin = 0;

    for (int i = 0; i < REFRESH_BINS; i++)
        all += refresh->bins[i].count;
    if (all < FEWEST_CHANGES)
        return UNKNOWN;
    while ((below += refresh->bins[bin].count) * 4 < all)
        bin++;

    double period = (double)refresh->bins[bin].total / (double)refresh->bins[bin].count;
    for (int pass = 0; pass < 3; pass++)
        period = mean_near(refresh, period, &near);
    bool clear = near * 3 >= all && period > 1.5 * (double)reading_interval;
    return clear && period <= (double)LONGEST_PERIOD ? (int64_t)period : UNKNOWN;
}
