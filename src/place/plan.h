/* Chooses a GPU and cores for each of a host's ranks. No GPU gets two ranks more than another;
 * within that, as many as possible are near theirs; and none leaves the cores that it was allowed.
 */
#pragma once

#include "place/machine.h"

enum { PLAN_RANKS_MAX = 1024 };

enum distance { SAME_NODE, SAME_SOCKET, FAR };

struct seat {
    hwloc_const_bitmap_t allowed;  /* given */
    const struct machine_gpu *gpu; /* given, or NULL for the plan to choose */
    hwloc_bitmap_t cpus;           /* for the caller to free */
    enum distance distance;
};

enum distance plan_distance(const struct machine_gpu *gpu, hwloc_const_bitmap_t cpus);

/* Either all seats have their GPU or none has. There is at least one of each. */
void plan_make(const struct machine *machine, const struct machine_gpu *const *gpus,
               size_t gpu_count, struct seat *seats, size_t count);
