#include "place/distribution.h"

#include <string.h>

#include "base/text.h"
#include "model/device.h"
#include "place/rendezvous.h"

const struct machine_gpu *distribution_find_gpu(const struct machine *machine, const char *name)
{
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        FOR_EACH(gpu, machine->gpus) {
            if (gpu->usable && gpu->device.vendor == vendor && device_named(&gpu->device, name))
                return gpu;
        }
    }
    FOR_EACH(gpu, machine->logical_gpus) {
        char part[32];
        TEXT_FORMAT(part, "%d.%d", gpu->device.index, gpu->part);
        if (gpu->part >= 0 && text_equal(part, name))
            return gpu;
    }
    return NULL;
}

/* The usable GPUs of the first vendor that has any. Integrated graphics count only if there is no
 * discrete GPU. */
static void add_candidates(struct distribution *distribution)
{
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        bool present = false, discrete = false;
        FOR_EACH(gpu, distribution->machine->gpus) {
            present |= gpu->device.vendor == vendor;
            discrete |= gpu->device.vendor == vendor && !gpu->device.integrated;
        }
        FOR_EACH(gpu, distribution->machine->logical_gpus) {
            if (gpu->device.vendor == vendor && !(discrete && gpu->device.integrated))
                ARRAY_PUSH(distribution->candidates, gpu);
        }
        if (present)
            return;
    }
}

static const struct machine_gpu *at_position(const struct distribution *distribution,
                                             size_t position)
{
    FOR_EACH(gpu, distribution->candidates) {
        if ((size_t)(*gpu)->position == position % distribution->candidates.count)
            return *gpu;
    }
    return distribution->candidates.at[position % distribution->candidates.count];
}

static void add_rank(struct distribution *distribution, hwloc_const_bitmap_t allowed,
                     const struct machine_gpu *gpu)
{
    ARRAY_PUSH(distribution->bindings, (struct rank_binding){allowed, gpu, NULL, FAR});
}

/* Ids and indices will not do, since a cgroup may show each rank other GPUs under the same ones. */
static uint64_t hash_candidates(const struct distribution *distribution)
{
    uint64_t hash = 0;

    FOR_EACH(gpu, distribution->candidates) {
        for (const char *at = (*gpu)->device.pci; *at; at++)
            hash = hash * 1009 + (unsigned char)*at;
        hash = hash * 1009 + (uint64_t)((*gpu)->part + 1);
    }
    return hash;
}

/* Adds the ranks that have the same GPUs to choose from as this one, each with its own cores. */
static bool add_ranks_by_rendezvous(struct distribution *distribution)
{
    int ranks = distribution->rank.local_ranks, ours = distribution->rank.local;
    struct rendezvous_entry *entries = memory_new((size_t)ranks * sizeof *entries);

    hwloc_bitmap_to_ulongs(distribution->machine->usable_cpus, LENGTH(entries->cpus),
                           entries[ours].cpus);
    entries[ours].gpus = hash_candidates(distribution);
    bool answered = rendezvous_exchange(distribution->job, ours, ranks, entries);
    for (int rank = 0; answered && rank < ranks; rank++) {
        if (entries[rank].gpus != entries[ours].gpus)
            continue;
        hwloc_bitmap_t cpus = memory_checked(hwloc_bitmap_alloc());
        hwloc_bitmap_from_ulongs(cpus, LENGTH(entries->cpus), entries[rank].cpus);
        ARRAY_PUSH(distribution->peer_cpus, cpus);
        distribution->ours = rank == ours ? distribution->bindings.count : distribution->ours;
        add_rank(distribution, cpus, NULL);
    }
    free(entries);
    return answered;
}

static void add_ranks(struct distribution *distribution)
{
    const struct machine *machine = distribution->machine;
    const struct rank *rank = &distribution->rank;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    bool counted =
        rank->local >= 0 && rank->local < rank->local_ranks && rank->local_ranks <= PLAN_RANKS_MAX;
    bool confined = !hwloc_bitmap_isincluded(hwloc_topology_get_topology_cpuset(machine->topology),
                                             machine->usable_cpus);
    /* torchrun's programs take the GPU at LOCAL_RANK for themselves. */
    bool self_chosen = rank->variable && text_equal(rank->variable, "RANK") && !distribution->gpu;
    size_t count = distribution->simulated_ranks ? distribution->simulated_ranks
                   : counted                     ? (size_t)rank->local_ranks
                                                 : 1;
    int number = rank->local >= 0 ? rank->local : rank->rank;

    if (self_chosen || (list && strstr(list, "MIG-")))
        distribution->keeps_gpu_list = true;
    if (distribution->gpu) {
        add_rank(distribution, machine->usable_cpus, distribution->gpu);
    } else if (!distribution->simulated_ranks && !counted && number >= 0 && rank->ranks != 1) {
        /* Ranks that do not know how many they are take the GPUs in turn. The first does too: the
         * GPU nearest to it may be another's. */
        add_rank(distribution, machine->usable_cpus, at_position(distribution, (size_t)number));
    } else if (!distribution->simulated_ranks && confined && count > 1 && !self_chosen) {
        /* If the rendezvous fails, the ranks are spread by their numbers alone. */
        if (!add_ranks_by_rendezvous(distribution))
            add_rank(distribution, machine->usable_cpus,
                     distribution->candidates
                         .at[(size_t)number * distribution->candidates.count / count]);
    } else {
        distribution->ours = counted && !distribution->simulated_ranks ? (size_t)number : 0;
        for (size_t i = 0; i < count; i++)
            add_rank(distribution, machine->usable_cpus,
                     self_chosen ? at_position(distribution, i) : NULL);
    }
}

bool distribution_find_candidates(struct distribution *distribution, struct error *error)
{
    const struct machine *machine = distribution->machine;

    add_candidates(distribution);
    if (machine->order_in_doubt)
        return FAIL(error, "the GPUs differ, so it cannot be told which CUDA_VISIBLE_DEVICES "
                           "means; list UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID");
    if (distribution->candidates.count == 0 || hwloc_bitmap_iszero(machine->usable_cpus))
        return FAIL(error, "there is no %s that this process may use",
                    distribution->candidates.count ? "known core" : "GPU");
    return true;
}

void distribution_make(struct distribution *distribution)
{
    add_ranks(distribution);
    plan_make(distribution->machine, distribution->candidates.at, distribution->candidates.count,
              distribution->bindings.at, distribution->bindings.count);
}

void distribution_free(struct distribution *distribution)
{
    FOR_EACH(binding, distribution->bindings)
        hwloc_bitmap_free(binding->cpus);
    FOR_EACH(cpus, distribution->peer_cpus)
        hwloc_bitmap_free(*cpus);
    free(distribution->bindings.at);
    free((void *)distribution->peer_cpus.at);
    free((void *)distribution->candidates.at);
}
