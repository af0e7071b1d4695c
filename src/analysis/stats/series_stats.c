#include "analysis/stats/series_stats.h"

#include <math.h>

struct series_stats series_stats_new(struct gap_detector gap_detector)
{
    return (struct series_stats){.min = INT64_MAX, .max = INT64_MIN, .gap_detector = gap_detector};
}

void series_stats_add(struct series_stats *stats, const struct samples *samples, size_t column)
{
    struct series_stats s =
        *stats; /* A copy stays in registers; the original could alias the values. */
    const size_t rows = samples->rows, width = samples->width;

    for (size_t row = 0; row < rows; row++) {
        int64_t value = samples->value[row * width + column];
        if (value == UNKNOWN)
            continue;
        int64_t wait = samples->time[row] - s.last_time;
        if (s.count++ == 0) {
            s.first = value;
        } else if (wait > 0 && !gap_detector_is_gap(&s.gap_detector, wait)) {
            s.covered += wait;
            s.area += ((double)s.last + (double)value) * (double)wait;
        }
        s.min = MIN(s.min, value);
        s.max = MAX(s.max, value);
        s.bits |= (uint64_t)value;
        s.sum += (double)value;
        s.last = value;
        s.last_time = MAX(s.last_time, samples->time[row]);
    }
    *stats = s;
}

double series_stats_mean(const struct series_stats *stats)
{
    double mean = stats->covered ? stats->area / 2 / (double)stats->covered
                                 : stats->sum / (double)stats->count;
    return fmin(fmax(mean, (double)stats->min), (double)stats->max);
}
