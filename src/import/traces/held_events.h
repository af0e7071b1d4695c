/* Events that wait until the rest of their file has been read. They are coded as in a recording,
 * and past a few megabytes they go to TMPDIR. */
#pragma once

#include "base/spool.h"
#include "model/batch.h"
#include "store/event_block.h"

struct held_block {
    uint64_t offset, size; /* in the spool */
};

struct held_events {
    struct sink sink;
    struct batch batch; /* to which the events are added */
    struct spool *spool;
    ARRAY(struct held_block) blocks;
    struct event_coder coder;
    struct buffer bytes;
};

/* `held` must not move afterwards. */
void held_events_init(struct held_events *held);

/* Gives the sink all the events so far, in the order in which they were added. It may be called
 * again. It fails if TMPDIR was full. */
bool held_events_replay(struct held_events *held, struct sink *sink, struct error *error);

void held_events_free(struct held_events *held);
