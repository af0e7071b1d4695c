/* Numbers the frames of events' stacks for a text format, which defines each frame before the first
 * event that has it. A definition is "NUMBER CALLER LINE FUNCTION FILE", with %XX for special
 * bytes. import/frame_reader.h reads them. */
#pragma once

#include "base/buffer.h"
#include "model/event.h"
#include "model/stacks.h"

/* Zero it, and set `define` and its context. */
struct frame_writer {
    void (*define)(void *context, const char *definition);
    void *context;
    struct stack_table stacks; /* those that were defined, since the table was last full */
    uint64_t earlier;          /* how many were defined before that */
    ARRAY(uint32_t) numbers;   /* in `stacks`, by the present batch's */
};

/* Call it before each batch's events. */
void frame_writer_begin_batch(struct frame_writer *writer);

/* The number of the event's innermost frame; or 0, if it has no stack or its name gives it. */
uint64_t frame_writer_number(struct frame_writer *writer, const struct events *events,
                             const struct event *event);

void frame_writer_free(struct frame_writer *writer);
