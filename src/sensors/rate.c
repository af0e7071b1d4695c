#include "sensors/rate.h"

#include <math.h>

#include "base/clock.h"

#define SHORTEST_SPAN (40 * MILLISECOND)

double rate_update(struct rate *rate, double count)
{
    struct rate before = *rate;
    int64_t now = clock_now();

    if (isnan(count) || (before.time && now - before.time < SHORTEST_SPAN))
        return NAN;
    *rate = (struct rate){now, count};
    if (!before.time || count < before.count)
        return NAN;
    return (count - before.count) / clock_seconds(now - before.time);
}
