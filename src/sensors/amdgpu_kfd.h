/* What ROCm's kernel driver (KFD) knows of an AMD GPU: its index in ROCm's order, and its
 * processes. A node here is a node of KFD's topology. */
#pragma once

#include "sensors/sysfs.h"

struct kfd_gpu {
    struct registry *registry;
    int device;
    int ordinal; /* of its first node; the others follow it */
    bool hidden; /* no node of it was found, and some nodes are denied to this process */
    /* A partitioned GPU is several nodes. These are the ones that this process may use. */
    ARRAY(long) node_ids;
    uint64_t unique_id; /* of its first node, or 0 */
    ARRAY(struct process_entry) seen;
};

/* Never NULL: a GPU that KFD does not show has no nodes, and ordinal -1. */
struct kfd_gpu *kfd_find(const char *pci);

void kfd_add_processes(struct registry *registry, int device, struct kfd_gpu *gpu);
