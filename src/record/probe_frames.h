/* The frames that one process's probe has sent (OP_FRAME in probe/core/layout.h). Native ones are
 * named as they arrive, while their files are still there. */
#pragma once

#include "model/batch.h"
#include "stacks/symbol_file.h"

struct sent_frame {
    uint32_t stack;
    struct batch_memo memo; /* of that stack */
};

/* Zero it. */
struct probe_frames {
    struct stack_table stacks;
    ARRAY(struct sent_frame) by_number;
};

/* Takes the record's `size` bytes. Returns false if they are malformed. */
bool probe_frames_add(struct probe_frames *frames, struct symbol_files *files, int pid,
                      const void *record, size_t size);

/* The stack that ends in the probe's frame with this number, in the batch's table; or 0. */
uint32_t probe_frames_copy(struct probe_frames *frames, uint64_t number, struct batch *batch);

void probe_frames_free(struct probe_frames *frames);
