#include "source/spliced_work.h"

/* A process's correlations are mostly consecutive. */
static uint64_t correlation_key(const struct event *event)
{
    return map_mix(map_mix(1, map_key(event->rank, event->pid)), event->correlation / 64);
}

static int64_t correlation_bit(const struct event *event)
{
    return event->correlation ? (int64_t)(UINT64_C(1) << event->correlation % 64) : 0;
}

/* Before the first span each stream counts, or its first work would seem to be the trace's first.
 */
static uint64_t neighbour_key(const struct event *operation, int64_t place)
{
    uint64_t key = map_mix(1, map_key(operation->device, (int32_t)place));
    return place == 0 ? map_mix(key, map_key(operation->pid, operation->track)) : key;
}

static bool holds(const struct map *set, const struct event *event)
{
    const int64_t *bits = map_find(set, correlation_key(event));
    return bits && *bits & correlation_bit(event);
}

void spliced_work_add(struct spliced_work *work, const struct event *operation, int64_t place)
{
    struct nearest own = {operation->start, correlation_key(operation), correlation_bit(operation)};

    *map_get_or_add(&work->correlations, own.key) |= own.bit;
    if (place < 0) {
        *map_get_or_add(&work->kept_correlations, own.key) |= own.bit;
        return;
    }
    int64_t *number = map_get_or_add(&work->neighbours, neighbour_key(operation, place));
    if (*number == 0) {
        ARRAY_PUSH(work->nearest, own);
        *number = (int64_t)work->nearest.count;
    }
    struct nearest *nearest = &work->nearest.at[*number - 1];
    if (place == 0 ? own.start > nearest->start : own.start < nearest->start)
        *nearest = own;
}

void spliced_work_finish(struct spliced_work *work)
{
    FOR_EACH(nearest, work->nearest)
        *map_get_or_add(&work->kept_correlations, nearest->key) |= nearest->bit;
}

bool spliced_work_is_neighbour(const struct spliced_work *work, const struct event *operation,
                               int64_t place)
{
    const int64_t *number = map_find(&work->neighbours, neighbour_key(operation, place));
    return number && work->nearest.at[*number - 1].start == operation->start;
}

enum launched spliced_work_of_call(const struct spliced_work *work, const struct event *call)
{
    return holds(&work->kept_correlations, call) ? LAUNCHED_KEPT_WORK
           : holds(&work->correlations, call)    ? LAUNCHED_DROPPED_WORK
                                                 : LAUNCHED_NOTHING;
}

void spliced_work_free(struct spliced_work *work)
{
    map_free(&work->correlations);
    map_free(&work->kept_correlations);
    map_free(&work->neighbours);
    free(work->nearest.at);
}
