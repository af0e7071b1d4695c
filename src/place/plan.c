#include "place/plan.h"

#include "place/assign.h"

enum distance plan_distance(const struct machine_gpu *gpu, hwloc_const_bitmap_t cpus)
{
    return hwloc_bitmap_intersects(gpu->cpus, cpus)          ? SAME_NODE
           : hwloc_bitmap_intersects(gpu->socket_cpus, cpus) ? SAME_SOCKET
                                                             : FAR;
}

/* Solves an assignment problem of ranks to slots. Each GPU has a slot for each rank of its fair
 * share, and one spare. Dummy rows take the spares that are left over, so every fair share is
 * filled. Among equally near choices, neighbouring ranks stay together. */
static void choose_gpus(const struct machine_gpu *const *gpus, size_t gpu_count,
                        struct rank_binding *bindings, size_t count)
{
    static const int64_t penalty[] = {
        [SAME_NODE] = 0, [SAME_SOCKET] = INT64_C(1) << 32, [FAR] = INT64_C(1) << 43};
    size_t share = count / gpu_count, size = (share + 1) * gpu_count;
    int64_t *cost = memory_new(size * size * sizeof *cost);
    size_t *slot_of = memory_new(size * sizeof *slot_of);

    for (size_t rank = 0; rank < size; rank++) {
        for (size_t slot = 0; slot < size; slot++) {
            int64_t off = (int64_t)(slot % gpu_count) - (int64_t)(rank * gpu_count / count);
            cost[rank * size + slot] =
                rank < count
                    ? penalty[plan_distance(gpus[slot % gpu_count], bindings[rank].allowed)] +
                          off * off
                : slot / gpu_count < share ? INT64_C(1) << 54
                                           : 0;
        }
    }
    assign_cheapest(cost, size, slot_of);
    for (size_t rank = 0; rank < count; rank++)
        bindings[rank].gpu = gpus[slot_of[rank] % gpu_count];
    free(cost);
    free(slot_of);
}

/* Keeps the `nth` of `parts` runs of whole cores. Where cores are too few, neighbours share one. */
static void keep_part(const struct machine *machine, hwloc_bitmap_t cpus, size_t nth, size_t parts)
{
    size_t cores = 0, at = 0;

    FOR_EACH(core, machine->cores)
        cores += (size_t)hwloc_bitmap_intersects(*core, cpus);
    size_t first = nth * cores / parts, end = MAX((nth + 1) * cores / parts, first + 1);
    FOR_EACH(core, machine->cores) {
        if (!hwloc_bitmap_intersects(*core, cpus))
            continue;
        if (at < first || at >= end)
            hwloc_bitmap_andnot(cpus, cpus, *core);
        at++;
    }
}

void plan_make(const struct machine *machine, const struct machine_gpu *const *gpus,
               size_t gpu_count, struct rank_binding *bindings, size_t count)
{
    struct sharing {
        size_t nth, of;
    } *sharing = memory_new(count * sizeof *sharing);

    if (!bindings->gpu)
        choose_gpus(gpus, gpu_count, bindings, count);
    for (struct rank_binding *binding = bindings; binding < bindings + count; binding++) {
        binding->distance = plan_distance(binding->gpu, binding->allowed);
        binding->cpus = memory_checked(hwloc_bitmap_dup(binding->allowed));
        if (binding->distance != FAR)
            hwloc_bitmap_and(binding->cpus, binding->cpus,
                             binding->distance == SAME_NODE ? binding->gpu->cpus
                                                            : binding->gpu->socket_cpus);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t other = 0; other < count; other++) {
            bool same = hwloc_bitmap_isequal(bindings[i].cpus, bindings[other].cpus);
            sharing[i].of += same;
            sharing[i].nth += same && other < i;
        }
    }
    for (size_t i = 0; i < count; i++)
        keep_part(machine, bindings[i].cpus, sharing[i].nth, sharing[i].of);
    free(sharing);
}
