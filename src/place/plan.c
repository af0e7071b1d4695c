#include "place/plan.h"

#include "place/assign.h"

enum distance plan_distance(const struct machine_gpu *gpu, hwloc_const_bitmap_t cpus)
{
    return hwloc_bitmap_intersects(gpu->cpus, cpus)          ? SAME_NODE
           : hwloc_bitmap_intersects(gpu->socket_cpus, cpus) ? SAME_SOCKET
                                                             : FAR;
}

/* Each GPU has a place for each rank of its fair share, and one spare. Stand-ins take the spares
 * that no rank may, so every fair share is filled. Where nearness leaves a choice, neighbours stay
 * together. */
static void choose_gpus(const struct machine_gpu *const *gpus, size_t gpu_count, struct seat *seats,
                        size_t count)
{
    static const int64_t penalty[] = {
        [SAME_NODE] = 0, [SAME_SOCKET] = INT64_C(1) << 32, [FAR] = INT64_C(1) << 43};
    size_t share = count / gpu_count, size = (share + 1) * gpu_count;
    int64_t *cost = memory_new(size * size * sizeof *cost);
    size_t *place_of = memory_new(size * sizeof *place_of);

    for (size_t rank = 0; rank < size; rank++) {
        for (size_t place = 0; place < size; place++) {
            int64_t off = (int64_t)(place % gpu_count) - (int64_t)(rank * gpu_count / count);
            cost[rank * size + place] =
                rank < count
                    ? penalty[plan_distance(gpus[place % gpu_count], seats[rank].allowed)] +
                          off * off
                : place / gpu_count < share ? INT64_C(1) << 54
                                            : 0;
        }
    }
    assign_cheapest(cost, size, place_of);
    for (size_t rank = 0; rank < count; rank++)
        seats[rank].gpu = gpus[place_of[rank] % gpu_count];
    free(cost);
    free(place_of);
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
               size_t gpu_count, struct seat *seats, size_t count)
{
    struct sharing {
        size_t nth, of;
    } *sharing = memory_new(count * sizeof *sharing);

    if (!seats->gpu)
        choose_gpus(gpus, gpu_count, seats, count);
    for (struct seat *seat = seats; seat < seats + count; seat++) {
        seat->distance = plan_distance(seat->gpu, seat->allowed);
        seat->cpus = memory_checked(hwloc_bitmap_dup(seat->allowed));
        if (seat->distance != FAR)
            hwloc_bitmap_and(seat->cpus, seat->cpus,
                             seat->distance == SAME_NODE ? seat->gpu->cpus
                                                         : seat->gpu->socket_cpus);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t other = 0; other < count; other++) {
            bool same = hwloc_bitmap_isequal(seats[i].cpus, seats[other].cpus);
            sharing[i].of += same;
            sharing[i].nth += same && other < i;
        }
    }
    for (size_t i = 0; i < count; i++)
        keep_part(machine, seats[i].cpus, sharing[i].nth, sharing[i].of);
    free(sharing);
}
