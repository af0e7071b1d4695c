/* What ROCm's kernel driver (KFD) knows of an AMD GPU: its place in ROCm's order, its processes. */
#pragma once

#include "sensors/sysfs.h"

struct kfd_gpu {
    struct registry *registry;
    int device;
    int ordinal;
    /* A partitioned GPU is several nodes. */
    ARRAY(long) node_ids;
    ARRAY(struct sighting) seen;
};

/* Never NULL: a GPU that KFD does not know has no nodes, and ordinal -1. */
struct kfd_gpu *kfd_find(const char *pci);

void kfd_add_processes(struct registry *registry, int device, struct kfd_gpu *gpu);
