#include "analysis/stats.h"

#include <math.h>

struct stats stats_new(struct cadence cadence)
{
    return (struct stats){.min = INT64_MAX, .max = INT64_MIN, .cadence = cadence};
}

void stats_add(struct stats *stats, const struct samples *samples, size_t column)
{
    struct stats s = *stats; /* A copy stays in registers; the original could alias the values. */
    const size_t rows = samples->rows, width = samples->width;

    for (size_t row = 0; row < rows; row++) {
        int64_t value = samples->value[row * width + column];
        if (value == UNKNOWN)
            continue;
        int64_t wait = samples->time[row] - s.last_time;
        if (s.count++ == 0) {
            s.first = value;
        } else if (wait > 0 && !cadence_is_gap(&s.cadence, wait)) {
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

double stats_mean(const struct stats *stats)
{
    double mean = stats->covered ? stats->area / 2 / (double)stats->covered
                                 : stats->sum / (double)stats->count;
    return fmin(fmax(mean, (double)stats->min), (double)stats->max);
}

double stats_plus(double sum, double more)
{
    return isnan(sum) ? more : isnan(more) ? sum : sum + more;
}
