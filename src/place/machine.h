/* Which cores and memory each GPU is near, from hwloc: this host's, or the one in HWLOC_XMLFILE. */
#pragma once

#include <hwloc.h>

#include "base/error.h"
#include "base/memory.h"
#include "model/fact.h"

struct machine_gpu {
    struct device device;       /* the sensors', where they know it */
    hwloc_bitmap_t cpus;        /* the nearest, allowed or not */
    hwloc_bitmap_t socket_cpus; /* all of their sockets */
    hwloc_obj_t object;         /* NULL if it is not in the PCI tree */
    hwloc_obj_t locality;       /* the part of the host that it hangs from */
    bool sensed;
    bool usable; /* by this process, at least in part */
    int part;    /* which partition or tile; -1 for the whole GPU */

    /* Of a logical GPU only */
    int number;   /* in a list of visible devices */
    int position; /* among the usable ones, as the process's runtime numbers them */
};

struct machine {
    hwloc_topology_t topology;
    ARRAY(hwloc_const_bitmap_t) cores;
    ARRAY(struct machine_gpu) gpus; /* by PCI address */
    /* What this process may use, by vendor and then address: each is a copy of one of `gpus`, and
     * stands for all of it or for a part. */
    ARRAY(struct machine_gpu) logical_gpus;
    hwloc_bitmap_t usable_cpus; /* this process's */
    bool is_this_host;
    bool bus_unscanned;  /* so as not to wake a GPU; there is then no PCI tree */
    bool order_in_doubt; /* a list of visible GPUs has indices that cannot be matched */
};

/* `sensed` is what the sensors found, each device's id being its place; there may be none. Free the
 * machine even if this fails. */
bool machine_load(struct machine *machine, const struct device *sensed, size_t count,
                  struct error *error);
void machine_free(struct machine *machine);

/* Whether `logical` is `gpu`, or a part of it. */
bool machine_gpu_includes(const struct machine_gpu *gpu, const struct machine_gpu *logical);

/* Whether loading could tell anything: false for a host that plainly has one NUMA node. */
bool machine_may_be_uneven(void);

/* The sockets that these cores are on, as bits in hwloc's order. */
int64_t machine_sockets(const struct machine *machine, hwloc_const_bitmap_t cpus);

/* As "0-15,32-47", ending in "..." if it does not fit. */
void machine_format_list(hwloc_const_bitmap_t set, char *text, size_t size);

/* The cores on which a process may run, for hwloc_bitmap_free(); empty if it is gone. */
hwloc_bitmap_t machine_affinity(int pid);

/* The non-I/O object that a PCI device hangs from. */
hwloc_obj_t machine_locality(const struct machine *machine, hwloc_obj_t object);
