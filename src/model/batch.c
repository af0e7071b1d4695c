#include "model/batch.h"

#include <string.h>

#include "base/clock.h"

enum { NAME_BYTES_MAX = 8 << 20 };

static uint32_t add_name(struct batch *batch, const char *name)
{
    if (strnlen(name, EVENT_NAME_MAX + 1) <= EVENT_NAME_MAX)
        return names_add(&batch->names, name);
    char *cut = memory_checked(strndup(name, EVENT_NAME_MAX));
    uint32_t number = names_add(&batch->names, cut);
    free(cut);
    return number;
}

void batch_add(struct batch *batch, const struct event *event, const char *name,
               struct batch_memo *memo)
{
    struct batch_memo unused = {0};

    memo = memo ? memo : &unused;
    if (memo->valid_for != batch->delivered + 1)
        *memo = (struct batch_memo){batch->delivered + 1, add_name(batch, name)};

    ARRAY_PUSH(batch->events, *event);
    struct event *added = &batch->events.at[batch->events.count - 1];
    added->name = memo->number;
    added->start = MIN(MAX(event->start, 0), TIME_MAX - 1);
    added->end = MIN(MAX(event->end, added->start), TIME_MAX - 1);
    if (batch->events.count == EVENTS_PER_BATCH_MAX || batch->names.bytes > NAME_BYTES_MAX)
        batch_deliver(batch);
}

void batch_deliver(struct batch *batch)
{
    sink_events(batch->sink, &(struct events){batch->events.count, batch->events.at,
                                              batch->names.list.count, batch->names.list.at});
    batch->events.count = 0;
    names_clear(&batch->names);
    batch->delivered++;
}

void batch_free(struct batch *batch)
{
    free(batch->events.at);
    names_free(&batch->names);
}
