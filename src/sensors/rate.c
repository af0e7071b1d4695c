#include "sensors/rate.h"

#include <math.h>

#include "base/clock.h"

#define SHORTEST_SPAN (40 * MILLISECOND)

double rate_update(struct rate *rate, double count, int64_t now)
{
    struct rate before = *rate;

    if (isnan(count) || (before.time && now - before.time < SHORTEST_SPAN))
        return NAN;
    *rate = (struct rate){now, count};
    if (!before.time || count < before.count)
        return NAN;
    return (count - before.count) / clock_seconds(now - before.time);
}
