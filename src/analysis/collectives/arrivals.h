/* Pairs each collective's kernels or calls across its ranks. All of them end together, so the
 * shortest is the transfer, its rank came last, and the rest of a longer one is a wait. That needs
 * no common clock. */
#pragma once

#include "analysis/collectives/collective_call.h"

/* One GPU's kernel, or one rank's MPI call, in a collective that no rank leaves before all came. */
struct arrival {
    struct interval span;
    struct collective_call call;
    int member; /* its GPU's id; or with MPI, its rank */
    int rank;
    int run;
    bool is_mpi;
};

struct arrivals {
    ARRAY(struct arrival) list;
};

/* One collective, with two or more of its ranks. */
struct paired_collective {
    const struct arrival *arrivals;
    size_t count;
    const struct arrival *last; /* to come */
};

static inline int64_t arrival_time(const struct arrival *arrival)
{
    return arrival->span.end - arrival->span.start;
}

/* Reorders the arrivals, and visits each collective whose pairing can be trusted. */
void arrivals_pair(struct arrivals *arrivals,
                   void (*visit)(void *context, const struct paired_collective *collective),
                   void *context);
