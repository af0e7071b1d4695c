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

struct operation {
    struct event *event;
    bool overruns;
};

static int compare_places(const void *a, const void *b)
{
    const struct event *x = ((const struct operation *)a)->event,
                       *y = ((const struct operation *)b)->event;
    int streams = compare_streams(x, y);

    return streams ? streams : (x->start > y->start) - (x->start < y->start);
}

/* The later ones have been judged. The kernels of one graph share a launch and may share a stream,
 * yet run side by side. */
static bool overruns(const struct operation *work)
{
    const struct event *first = work->event;

    for (const struct operation *later = work + 1; later <= work + KERNELS_OVERRUN; later++) {
        const struct event *event = later->event;
        if (compare_streams(first, event) != 0 || event->start == first->start ||
            (later->overruns ? event->start : event->end) >= first->end ||
            (first->link && event->link == first->link))
            return false;
    }
    return true;
}

bool events_cut_overruns(struct event *events, size_t count, size_t name_count)
{
    int64_t *longest = memory_new((name_count + 1) * sizeof *longest); /* that did not overrun */
    ARRAY(struct operation) work = {0};
    bool cut = false;

    ARRAY_RESERVE(work, count);
    for (struct event *event = events; event < events + count; event++) {
        if (event_is_on_gpu(event) && event->track >= 0 && event->kernel.graph < 0)
            ARRAY_PUSH(work, (struct operation){event, false});
    }
    qsort(work.at, work.count, sizeof *work.at, compare_places);
    for (size_t i = work.count; i-- > 0;) {
        const struct event *event = work.at[i].event;
        work.at[i].overruns = i + KERNELS_OVERRUN < work.count && overruns(&work.at[i]);
        if (!work.at[i].overruns)
            longest[event->name] = MAX(longest[event->name], event->end - event->start);
    }
    /* A trace may give two processes' streams one number, so the length must be odd as well. */
    FOR_EACH(each, work) {
        struct event *event = each->event;
        if (each->overruns &&
            (event->end - event->start) / TIMES_THE_USUAL > longest[event->name]) {
            event->end = each[1].event->start;
            cut = true;
        }
    }
    free(work.at);
    free(longest);
    return cut;
}
