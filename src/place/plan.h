/* Chooses a GPU and cores for each of a host's ranks. The numbers of ranks on any two GPUs differ
 * by at most one. Within that limit, as many ranks as possible get a GPU near their cores. No rank
 * gets a core that it was not allowed. */
#pragma once

#include "place/machine.h"

enum { PLAN_RANKS_MAX = 1024 };

/* From a GPU to the nearest of a set of cores. The node is a NUMA node. */
enum distance { SAME_NODE, SAME_SOCKET, FAR };

struct rank_binding {
    hwloc_const_bitmap_t allowed;  /* input: the cores that the rank may use */
    const struct machine_gpu *gpu; /* input, or NULL for the plan to choose */
    hwloc_bitmap_t cpus;           /* result, which the caller frees */
    enum distance distance;
};

enum distance plan_distance(const struct machine_gpu *gpu, hwloc_const_bitmap_t cpus);

/* Fills in `count` bindings. Either all of them already have a GPU, or none has. There must be at
 * least one GPU and one binding. */
void plan_make(const struct machine *machine, const struct machine_gpu *const *gpus,
               size_t gpu_count, struct rank_binding *bindings, size_t count);
