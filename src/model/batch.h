/* A batch of events under construction, which delivers itself whenever it is full. */
#pragma once

#include "base/names.h"
#include "model/sink.h"

/* Zero it and set `sink`. */
struct batch {
    struct sink *sink;
    ARRAY(struct event) events;
    struct names names;
    uint32_t delivered; /* how often */
};

/* Where a producer that repeats a name keeps its number in the present batch. Zero it whenever the
 * name changes. */
struct batch_memo {
    uint32_t valid_for; /* `delivered`, plus one */
    uint32_t number;
};

/* Copies the event, with its times put in order and in range. `memo` may be NULL. */
void batch_add(struct batch *batch, const struct event *event, const char *name,
               struct batch_memo *memo);

void batch_deliver(struct batch *batch);
void batch_free(struct batch *batch);
