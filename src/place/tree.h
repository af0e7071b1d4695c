/* Draws a machine as the text tree of `topo`, and answers the queries behind it. */
#pragma once

#include "base/buffer.h"
#include "place/machine.h"

void tree_add(const struct machine *machine, struct buffer *out);

/* The cores or NUMA nodes near a GPU, within the host's cpuset. The caller frees the set. */
hwloc_bitmap_t tree_near_cpus(const struct machine *machine, const struct machine_gpu *gpu);
hwloc_bitmap_t tree_near_nodes(const struct machine *machine, const struct machine_gpu *gpu);

/* What the vendor calls a part of this GPU: "partition" or "tile". */
const char *tree_part_name(const struct machine_gpu *gpu);

/* The parts of a GPU that this process may use. The caller frees the set. */
hwloc_bitmap_t tree_usable_parts(const struct machine *machine, const struct machine_gpu *gpu);

/* Whether NVLink is known to join the two, directly or through switches. */
bool tree_are_linked(const struct machine *machine, const struct machine_gpu *a,
                     const struct machine_gpu *b);
