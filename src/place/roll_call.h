/* Ranks that a launcher has confined to some cores cannot choose well alone: none knows where the
 * others are. So those of one host tell local rank 0, over a socket of this user's, and it tells
 * all. */
#pragma once

#include <hwloc.h>
#include <stdbool.h>
#include <stdint.h>

struct roll_entry {
    unsigned long cpus[64];
    uint64_t gpus; /* a hash of those that it may use */
};

/* `entries[rank]` is this rank's, and the rest are filled in. Fails for all if any does not come.
 */
bool roll_call(const char *job, int rank, int ranks, struct roll_entry *entries);
