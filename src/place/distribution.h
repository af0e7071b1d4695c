/* Distributes a host's ranks over its GPUs, as one of those ranks sees it. This module finds out
 * which ranks share the GPUs and which cores each is allowed; place/plan.h then chooses. */
#pragma once

#include "model/ranks.h"
#include "place/plan.h"

/* Zero it, and set the inputs. */
struct distribution {
    /* Inputs */
    const struct machine *machine;
    struct rank rank;              /* this process's */
    const char *job;               /* a name that the job's ranks on this host share */
    const struct machine_gpu *gpu; /* the user's choice, or NULL */
    size_t simulated_ranks; /* if not 0, plan for this many ranks with this process's cores */

    /* Results */
    ARRAY(struct rank_binding) bindings;
    size_t ours;         /* this process's index in `bindings` */
    bool keeps_gpu_list; /* the visible GPUs must stay as they are, as under torchrun or MIG */

    /* Private */
    ARRAY(const struct machine_gpu *) candidates;
    ARRAY(hwloc_bitmap_t) peer_cpus;
};

/* The usable GPU with this index, UUID or PCI address, or NULL. "INDEX.PART" names one partition or
 * tile; any other name means all of the GPU that this process may use. */
const struct machine_gpu *distribution_find_gpu(const struct machine *machine, const char *name);

/* The first step. Fails if there is nothing to bind to; free the distribution even then. */
bool distribution_find_candidates(struct distribution *distribution, struct error *error);

/* Fills in the results. It may wait for the host's other ranks (place/rendezvous.h). */
void distribution_make(struct distribution *distribution);

void distribution_free(struct distribution *distribution);
