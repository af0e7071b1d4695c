/* Elects the rank that samples a host: of the host's ranks that are alive, the one that started
 * first. Merging also prefers the earlier file where files overlap, so the series has no hole.
 *
 * Each rank listens on an abstract socket whose name holds its start time, and stays connected to
 * its predecessor, the last rank that started before it. Nothing is ever sent: the kernel closes
 * the socket however the predecessor ends. A rank that cannot find its predecessors, as in another
 * network namespace, leads too, which costs only a duplicate series. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct election {
    char prefix[48];
    int64_t start;
    int listener;
    int predecessor; /* becomes readable when that rank has ended; -1 while this one leads */
};

/* Only ranks with the same `group` compete. `listener` is -1 if this one could not join. */
struct election election_join(uint64_t group, int64_t start);

/* Returns whether this rank leads. If its predecessor has ended, it first looks for another. */
bool election_leads(struct election *election);

void election_leave(struct election *election);
