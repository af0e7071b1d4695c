/* Takes the calling thread's stack: its Python frames if the process runs Python, and otherwise its
 * native ones. A stack that the thread has taken before costs a few nanoseconds for each frame. */
#pragma once

#include <stdint.h>

/* An adapter calls this once probe_start() has succeeded, and before it takes a stack. */
void call_stack_start(void);

/* Returns a stack of probe/core/frame_tree.h, or 0. `now` is from writer_now(). `frame` is the
 * __builtin_frame_address(0) of one of the probe's functions that is still running: the nearer to
 * the job's own code, the less there is to read. */
uint32_t call_stack_take(const void *frame, int64_t now);
