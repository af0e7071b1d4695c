/* A batch of events under construction, which is delivered to its sink whenever it is full. */
#pragma once

#include "base/names.h"
#include "model/arguments.h"
#include "model/sink.h"
#include "model/stacks.h"

/* Zero it and set `sink`. */
struct batch {
    struct sink *sink;
    ARRAY(struct event) events;
    struct names names;
    struct argument_table arguments;
    struct stack_table stacks;
    uint32_t delivered; /* the number of batches so far */
};

/* Caches the number of a name or a stack in the present batch, for a producer that repeats it. Zero
 * it whenever that changes. */
struct batch_memo {
    uint32_t valid_for; /* `delivered`, plus one */
    uint32_t number;
};

/* Copies the event, with its times clamped so that 0 <= start <= end < TIME_MAX. `memo` may be
 * NULL. Add the event's arguments and stack to the batch's tables just before, since each delivery
 * empties them. */
void batch_add(struct batch *batch, const struct event *event, const char *name,
               struct batch_memo *memo);

/* Copies a stack of another table into the batch's, and returns its number there. */
uint32_t batch_add_stack(struct batch *batch, const struct stack_table *from, uint32_t stack,
                         struct batch_memo *memo);

void batch_deliver(struct batch *batch);
void batch_free(struct batch *batch);
