/* The host's topology, from hwloc: which cores and memory each GPU is near. HWLOC_XMLFILE replaces
 * this host with a saved one. */
#pragma once

#include <hwloc.h>

#include "base/error.h"
#include "base/memory.h"
#include "model/fact.h"

struct machine_gpu {
    struct device device;       /* as the sensors describe it, if they found it (`sensed`) */
    hwloc_bitmap_t cpus;        /* the nearest cores, allowed or not */
    hwloc_bitmap_t socket_cpus; /* all cores of those cores' sockets */
    hwloc_obj_t object;         /* NULL if it is not in the PCI tree */
    hwloc_obj_t locality;       /* its nearest ancestor that is not an I/O object */
    bool sensed;
    bool usable; /* by this process, at least in part */
    int part;    /* which partition or tile; -1 for the whole GPU */

    /* Set only in logical_gpus */
    int number;   /* its index in a variable such as CUDA_VISIBLE_DEVICES */
    int position; /* its device number inside this process */
};

struct machine {
    hwloc_topology_t topology;
    ARRAY(hwloc_const_bitmap_t) cores; /* the hardware threads of each physical core */
    ARRAY(struct machine_gpu) gpus;    /* by PCI address */
    /* The devices that this process may use, by vendor and then address. Each is a copy of one of
     * `gpus`, and is either that whole GPU or one part of it. */
    ARRAY(struct machine_gpu) logical_gpus;
    hwloc_bitmap_t usable_cpus; /* the cores that this process may run on */
    bool is_this_host;
    bool bus_unscanned;  /* the PCI scan was skipped, since it would wake a GPU */
    bool order_in_doubt; /* see `in_doubt` in visible_devices.h */
};

/* `sensed` lists the devices that the sensors found, which may be none. Each one's id must equal
 * its index in the list. Free the machine even if this fails. */
bool machine_load(struct machine *machine, const struct device *sensed, size_t count,
                  struct error *error);
void machine_free(struct machine *machine);

/* Whether `logical` is `gpu`, or a part of it. */
bool machine_gpu_includes(const struct machine_gpu *gpu, const struct machine_gpu *logical);

/* A quick check that needs no topology: false if the host certainly has only one NUMA node. */
bool machine_may_have_several_numa_nodes(void);

/* The sockets that these cores are on, as a bit for each hwloc logical index. */
int64_t machine_sockets(const struct machine *machine, hwloc_const_bitmap_t cpus);

/* As "0-15,32-47", ending in "..." if it does not fit. */
void machine_format_list(hwloc_const_bitmap_t set, char *text, size_t size);

/* The cores on which a process may run, for hwloc_bitmap_free(); empty if it is gone. */
hwloc_bitmap_t machine_affinity(int pid);

/* A PCI device's nearest ancestor that is not an I/O object. */
hwloc_obj_t machine_locality(const struct machine *machine, hwloc_obj_t object);
