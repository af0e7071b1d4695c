/* Selects the devices of an allocation's recording: its GPUs, its MIG instances and its processes.
 * The host and its power meters are left out, since other jobs show in their readings.
 *
 * Slurm gives each MIG instance or AMD partition a number of its own. A number that could mean
 * several GPUs selects none. */
#pragma once

#include "base/memory.h"
#include "record/allocation.h"
#include "record/slurm_numbering.h"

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
    struct slurm_numbering numbering;
    struct {
        char model[sizeof((struct device){0}).name];
        bool models_differ, minors_differ; /* from each other; from the indices */
    } nvidia;
};

/* May wait for slurmd, as slurm_numbering_find() does. */
void allocation_gpus_init(struct allocation_gpus *gpus, const struct allocation *allocation);

/* Must be called for every NVIDIA GPU and MIG instance before allocation_gpus_admit() is for any.
 */
void allocation_gpus_preview(struct allocation_gpus *gpus, const struct device *device);

/* Whether the device belongs in the recording. Sets `given` on a GPU that does, and `given_in_part`
 * if the job has only some of its parts. */
bool allocation_gpus_admit(struct allocation_gpus *gpus, struct device *device);

/* Fails if one of the allocation's GPUs has not been found, or cannot be told. */
bool allocation_gpus_check(const struct allocation_gpus *gpus, struct error *error);
