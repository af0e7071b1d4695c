#include "model/batch.h"

#include "base/clock.h"

enum { TABLE_BYTES_MAX = 8 << 20 };

void batch_add(struct batch *batch, const struct event *event, const char *name,
               struct batch_memo *memo)
{
    struct batch_memo unused = {0};

    memo = memo ? memo : &unused;
    if (memo->valid_for != batch->delivered + 1)
        *memo = (struct batch_memo){batch->delivered + 1,
                                    names_add_cut(&batch->names, name, EVENT_NAME_MAX)};

    ARRAY_PUSH(batch->events, *event);
    struct event *added = &batch->events.at[batch->events.count - 1];
    added->name = memo->number;
    added->start = MIN(MAX(event->start, 0), TIME_MAX - 1);
    added->end = MIN(MAX(event->end, added->start), TIME_MAX - 1);
    size_t bytes = batch->names.bytes;
    if (event->arguments || event->stack)
        bytes += arguments_size(&batch->arguments) + stacks_size(&batch->stacks);
    if (batch->events.count == EVENTS_PER_BATCH_MAX || bytes > TABLE_BYTES_MAX)
        batch_deliver(batch);
}

uint32_t batch_add_stack(struct batch *batch, const struct stack_table *from, uint32_t stack,
                         struct batch_memo *memo)
{
    if (memo->valid_for != batch->delivered + 1)
        *memo = (struct batch_memo){batch->delivered + 1, stacks_copy(&batch->stacks, from, stack)};
    return memo->number;
}

void batch_deliver(struct batch *batch)
{
    sink_events(batch->sink,
                &(struct events){batch->events.count, batch->events.at, batch->names.list.count,
                                 batch->names.list.at, &batch->arguments, &batch->stacks});
    batch->events.count = 0;
    names_clear(&batch->names);
    arguments_clear(&batch->arguments);
    stacks_clear(&batch->stacks);
    batch->delivered++;
}

void batch_free(struct batch *batch)
{
    free(batch->events.at);
    names_free(&batch->names);
    arguments_free(&batch->arguments);
    stacks_free(&batch->stacks);
}
