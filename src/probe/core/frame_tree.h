/* The call stacks that this process has seen. A stack is the number of its innermost frame, from 1;
 * 0 is none. Frames never change, so one thread may take a stack and another send it. Any thread
 * may call these functions. */
#pragma once

#include <stdint.h>

/* Its texts are from the string pool. */
struct probe_frame {
    uint32_t caller;
    int32_t line;     /* of Python code; 0 for native code */
    const char *name; /* a Python function, or a call site's description (stacks/symbolizer.h) */
    const char *file; /* of Python code; otherwise "" */
};

/* Returns the stack that ends in this frame; 0 once there are PROBE_FRAMES_MAX, or with no memory.
 * It may change errno. */
uint32_t frame_tree_add(struct probe_frame frame);

struct probe_frame frame_tree_get(uint32_t stack);
