/* Local time, in the zone that TZ names. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Converts a local time, given in ns as if it were UTC, to Unix time. `earlier` and `later` are
 * equal, except in the hour that is repeated when summer time ends. */
void zone_find_times(int64_t local, int64_t *earlier, int64_t *later);

/* TZ's value if the C library cannot know that zone, and so takes it for UTC; otherwise NULL. */
const char *zone_unknown(void);
