/* Compares the transfers of collectives that have the same operation, group size and bytes. One is
 * called slow only beside a faster one in the same job. */
#pragma once

#include "analysis/collectives/arrivals.h"

/* Below this, a transfer's time is latency and chance. */
enum { LARGE_TRANSFER = 256 << 10 };

/* Zero it. */
struct transfers {
    ARRAY(struct paired_collective) list; /* these point into the arrivals */
};

/* Keeps a collective if it is large and all its ranks were traced. With fewer, even the shortest
 * may have been waiting. */
void transfers_add(struct transfers *transfers, const struct paired_collective *collective);

/* Finds the group that lost most time, and frees the transfers. */
struct slow_collective transfers_find_slowest(struct transfers *transfers);
