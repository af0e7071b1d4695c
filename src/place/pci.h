/* Finds the GPUs on the PCI bus without waking any. hwloc's own scan reads every device's
 * configuration space, which wakes a suspended one. This module reads only what the kernel has
 * cached. */
#pragma once

#include <hwloc.h>

#include "base/memory.h"
#include "model/fact.h"

struct pci_gpu {
    struct device device; /* only its vendor and address */
    char near_cpus[1024]; /* as "0-15,32-47" */
    bool suspended;
};

struct pci_gpus {
    ARRAY(struct pci_gpu) list;
};

/* VENDOR_NONE if it is no GPU. */
enum vendor pci_gpu_vendor(const struct hwloc_pcidev_attr_s *pci);

/* This host's GPUs. The caller frees list.at. */
struct pci_gpus pci_cached_gpus(void);
