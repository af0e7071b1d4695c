/* Selects the devices of an allocation's recording: its GPUs, its MIG instances and its processes.
 * The host and its power meters are left out, since other jobs show in their readings.
 *
 * Slurm numbers a node's GPUs as the vendor's tool does, but gives each MIG instance or AMD
 * partition a number of its own. */
#pragma once

#include "base/memory.h"
#include "record/allocation.h"

struct allocation_word {
    const char *text; /* a number or a UUID */
    bool matched;
};

struct allocation_gpu {
    int parts;       /* its MIG instances or partitions, or 0 */
    int parts_given; /* of those */
};

struct allocation_gpus {
    ARRAY(struct allocation_word) words;
    enum vendor vendor;                /* if Slurm does not say, the first that has a GPU */
    ARRAY(struct allocation_gpu) seen; /* by index */
};

void allocation_gpus_init(struct allocation_gpus *gpus, const struct allocation *allocation);

/* Must be called for each of a GPU's MIG instances before allocation_gpus_admit() is for the GPU.
 */
void allocation_gpus_count_instance(struct allocation_gpus *gpus, const struct device *instance);

/* Whether the device belongs in the recording. Sets `given` on a GPU that does, and `given_in_part`
 * if the job has only some of its parts. */
bool allocation_gpus_admit(struct allocation_gpus *gpus, struct device *device);

/* Fails if one of the allocation's GPUs has not been found. */
bool allocation_gpus_check(const struct allocation_gpus *gpus, struct error *error);
