/* Reads the frames that gpuwhy's text exports define (export/frame_writer.h). */
#pragma once

#include "model/batch.h"

/* Zero it. */
struct frame_reader {
    struct stack_table stacks;
    struct map by_number;           /* their stacks, by the file's numbers */
    ARRAY(struct batch_memo) memos; /* by stack */
};

/* False if the definition is malformed, or there are too many. */
bool frame_reader_define(struct frame_reader *reader, const char *definition);

/* The stack of an event with this name, in the batch's table, or 0. `number` is its innermost
 * frame's, if it states one. */
uint32_t frame_reader_stack(struct frame_reader *reader, enum event_kind kind, const char *name,
                            int64_t number, struct batch *batch);

void frame_reader_free(struct frame_reader *reader);
