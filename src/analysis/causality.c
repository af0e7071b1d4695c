#include "analysis/causality.h"

#include "base/clock.h"

enum { ROUNDS_MAX = 100 };

/* A message that seems to take less is passed over, so that no sum of delays can overflow. */
#define QUICKEST_BELIEVED (-20 * SECOND)

/* This is the Bellman-Ford relaxation, with a limit on its rounds. */
void causality_find_delays(const struct ranks *ranks, struct map *delays)
{
    bool changed = true;

    for (int round = 0; changed && round < ROUNDS_MAX; round++) {
        changed = false;
        FOR_EACH(route, ranks->routes) {
            int64_t sender = *map_get_or_add(delays, (uint64_t)route->from),
                    *receiver = map_get_or_add(delays, (uint64_t)route->to);
            if (route->quickest >= sender - *receiver || route->from == route->to ||
                route->quickest < QUICKEST_BELIEVED)
                continue;
            *receiver = sender - route->quickest;
            changed = true;
        }
    }
    if (changed)
        map_clear(delays);
}
