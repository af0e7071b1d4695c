/* An all-gather among the ranks of one host, before MPI has started. A rank that its launcher has
 * confined to some cores cannot choose a GPU well without knowing the other ranks' cores. Local
 * rank 0 collects the entries over an abstract Unix socket that accepts only this user, and sends
 * all of them to each rank. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rendezvous_entry {
    unsigned long cpus[64]; /* the rank's allowed cores, as a bitmap */
    uint64_t gpus;          /* a hash of the GPUs that it may use */
};

/* The caller fills in `entries[rank]`, and gets the other `ranks - 1`. `job` must be the same for
 * all. Fails for every rank if 10 s pass with none arriving. */
bool rendezvous_exchange(const char *job, int rank, int ranks, struct rendezvous_entry *entries);
