/* A machine as a small tree, for a person. */
#pragma once

#include "base/buffer.h"
#include "place/machine.h"

void tree_add(const struct machine *machine, struct buffer *out);

/* The cores or the NUMA nodes near a GPU, of those that the host's cpuset allows; to be freed. */
hwloc_bitmap_t tree_near_cpus(const struct machine *machine, const struct machine_gpu *gpu);
hwloc_bitmap_t tree_near_nodes(const struct machine *machine, const struct machine_gpu *gpu);

/* "partition" or "tile", and which of a GPU's this process may use; the set is to be freed. */
const char *tree_part_name(const struct machine_gpu *gpu);
hwloc_bitmap_t tree_usable_parts(const struct machine *machine, const struct machine_gpu *gpu);

/* Whether NVLink is known to join the two, directly or through switches. */
bool tree_are_linked(const struct machine *machine, const struct machine_gpu *a,
                     const struct machine_gpu *b);
