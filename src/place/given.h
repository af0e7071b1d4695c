/* Which GPUs a process may use, and how their runtimes number them: CUDA, ROCm and Level Zero each
 * pass over what a cgroup hides, and then narrow the rest by their own variables. Nothing else
 * interprets those variables. In each array of devices, a device's id must be its place. */
#pragma once

#include <stddef.h>

#include "base/memory.h"
#include "model/fact.h"

/* One device of a runtime: a GPU, or one of its AMD partitions or Intel tiles. */
struct logical_gpu {
    int device; /* the GPU's id */
    int part;   /* -1 for the whole GPU */
    int number; /* by which the runtime's own list of visible devices names it */
};

struct visible_gpus {
    ARRAY(struct logical_gpu) list; /* in the runtime's order */
    bool listed;                    /* a variable had a say */
    bool in_doubt; /* the list ends at an index, since it cannot be told which GPU that means */
};

/* One vendor's. `environment` is another process's, or NULL. The caller frees list.at. */
struct visible_gpus given_visible(const struct device *devices, size_t count, enum vendor vendor,
                                  const struct buffer *environment);

/* Sets `given` on each GPU that a variable, the runtime's or Slurm's, gives wholly or in part, and
 * `given_parts` if it names parts. */
void given_mark(struct device *devices, size_t count, const struct buffer *environment);

/* Whether ZE_AFFINITY_MASK numbers cards, with CARD.TILE for a tile. Otherwise it numbers tiles. */
bool given_mask_numbers_cards(const struct buffer *environment);
