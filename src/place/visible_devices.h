/* Which GPUs a process may use, and how their runtimes number them. CUDA, ROCm and Level Zero each
 * skip the GPUs that a cgroup hides, and then filter the rest by their own variables, such as
 * CUDA_VISIBLE_DEVICES. Only this module interprets those variables. In each array of devices, a
 * device's id must equal its index in the array. */
#pragma once

#include <stddef.h>

#include "base/memory.h"
#include "model/fact.h"

/* One device of a runtime: a GPU, or one of its AMD partitions or Intel tiles. */
struct logical_gpu {
    int device; /* the GPU's id */
    int part;   /* -1 for the whole GPU */
    int number; /* its index in the runtime's variable */
};

struct visible_devices {
    ARRAY(struct logical_gpu) list; /* in the runtime's order */
    bool listed;                    /* a variable was set and applied */
    bool in_doubt; /* the list was cut at an index whose GPU cannot be determined */
};

/* The visible devices of one vendor. `environment` is another process's, as /proc gives it, or NULL
 * for our own. The caller frees list.at. */
struct visible_devices visible_devices_list(const struct device *devices, size_t count,
                                            enum vendor vendor, const struct buffer *environment);

/* Sets `given` on each GPU that the runtime's or Slurm's variable lists, wholly or in part. If the
 * variable names partitions, tiles or MIG instances, sets their bits in `given_parts`. */
void visible_devices_mark(struct device *devices, size_t count, const struct buffer *environment);

/* Whether ZE_AFFINITY_MASK numbers cards, with CARD.TILE for a tile. Otherwise it numbers tiles. */
bool visible_devices_mask_numbers_cards(const struct buffer *environment);
