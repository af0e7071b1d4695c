/* GPUs on the PCI bus. hwloc reads every device's configuration space, which wakes one that is
 * suspended. What the kernel has cached is enough to find the GPUs, and wakes nothing. */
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

/* This host's. The caller frees list.at. */
struct pci_gpus pci_cached_gpus(void);
