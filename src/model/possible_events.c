#include "model/possible_events.h"

#include "base/memory.h"

/* With programmatic dependent launch, a kernel may overlap the next one. */
enum { KERNELS_OVERRUN = 2, TIMES_THE_USUAL = 10 };

static int compare_streams(const struct event *a, const struct event *b)
{
    const int32_t x[] = {a->track, a->device, a->pid, a->rank},
                  y[] = {b->track, b->device, b->pid, b->rank};

    for (size_t i = 0; i < LENGTH(x); i++) {
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    }
    return 0;
}

static int compare_places(const void *a, const void *b)
{
    const struct event *x = *(struct event *const *)a, *y = *(struct event *const *)b;
    int streams = compare_streams(x, y);

    return streams ? streams : (x->start > y->start) - (x->start < y->start);
}

/* The kernels of one graph share a launch and may share a stream, yet run side by side. */
static bool overruns(struct event *const *work, struct event *const *end)
{
    const struct event *first = *work;

    if (end - work <= KERNELS_OVERRUN)
        return false;
    for (struct event *const *later = work + 1; later <= work + KERNELS_OVERRUN; later++) {
        if (compare_streams(first, *later) != 0 || (*later)->start == first->start ||
            (*later)->end >= first->end || (first->link && (*later)->link == first->link))
            return false;
    }
    return true;
}

bool events_cut_overruns(struct event *events, size_t count, size_t name_count)
{
    struct name_statistics {
        int64_t count, shortest;
    } *names = memory_new((name_count + 1) * sizeof *names);
    ARRAY(struct event *) work = {0};
    bool cut = false;

    ARRAY_RESERVE(work, count);
    for (struct event *event = events; event < events + count; event++) {
        struct name_statistics *name = &names[event->name];
        if (!event_is_on_gpu(event) || event->track < 0 || event->kernel.graph >= 0)
            continue;
        ARRAY_PUSH(work, event);
        if (name->count++ == 0 || event->end - event->start < name->shortest)
            name->shortest = event->end - event->start;
    }
    qsort((void *)work.at, work.count, sizeof(struct event *), compare_places);
    FOR_EACH(each, work) {
        /* A trace may give two processes' streams one number, so the length must be odd as well. */
        const struct name_statistics *name = &names[(*each)->name];
        bool is_odd =
            name->count == 1 || ((*each)->end - (*each)->start) / TIMES_THE_USUAL > name->shortest;
        if (is_odd && overruns(each, work.at + work.count)) {
            (*each)->end = each[1]->start;
            cut = true;
        }
    }
    free((void *)work.at);
    free(names);
    return cut;
}
