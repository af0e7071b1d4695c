/* Decides which of a host's ranks samples the host: the one that started first among those that
 * are alive. Merging keeps the earlier file wherever files overlap, so this order leaves no hole.
 *
 * Each candidate listens on an abstract socket, whose name holds its start, and stays connected to
 * its nearest senior. The kernel closes that socket however the senior ends. Nothing is ever sent.
 * A candidate that cannot find its seniors, as in another network namespace, leads too; that costs
 * only a second series. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct election {
    char prefix[48];
    int64_t start;
    int listener;
    int senior; /* becomes readable when that rank has ended; -1 while this one leads */
};

/* Only candidates with the same `group` stand in for each other. */
struct election election_join(uint64_t group, int64_t start);

/* Looks for a senior, unless the last one is alive. Returns whether this rank leads. */
bool election_leads(struct election *election);

void election_leave(struct election *election);
