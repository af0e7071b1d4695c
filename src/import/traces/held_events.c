#include "import/traces/held_events.h"

enum { IN_MEMORY_MAX = 8 << 20 };

static void hold(struct sink *sink, const struct events *events)
{
    struct held_events *held = (struct held_events *)sink;
    int64_t first, last;

    held->bytes.size = 0;
    event_block_encode(&held->coder, events, &held->bytes, &first, &last);
    uint64_t offset = spool_append(held->spool, held->bytes.data, held->bytes.size);
    ARRAY_PUSH(held->blocks, (struct held_block){offset, held->bytes.size});
}

void held_events_init(struct held_events *held)
{
    *held = (struct held_events){
        .sink.events = hold, .batch.sink = &held->sink, .spool = spool_new(IN_MEMORY_MAX)};
}

bool held_events_replay(struct held_events *held, struct sink *sink, struct error *error)
{
    batch_deliver(&held->batch);
    FOR_EACH(block, held->blocks) {
        struct events events;
        held->bytes.size = 0;
        char *bytes = buffer_reserve(&held->bytes, block->size);
        if (!spool_read(held->spool, block->offset, bytes, block->size))
            break;
        held->bytes.size = block->size;
        if (!event_block_decode(&held->coder, &held->bytes, &events))
            return FAIL(error, "the working copy of a trace was damaged");
        sink_events(sink, &events);
    }
    return spool_check(held->spool, error);
}

void held_events_free(struct held_events *held)
{
    batch_free(&held->batch);
    spool_free(held->spool);
    free(held->blocks.at);
    event_coder_free(&held->coder);
    buffer_free(&held->bytes);
}
