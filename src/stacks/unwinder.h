/* Finds a running process's native frames, from a thread's registers and its stack. */
#pragma once

#include "stacks/code_map.h"
#include "stacks/remote_memory.h"

struct unwinder {
    struct code_map *map;
    struct symbol_files *files;
    struct remote_memory *code;
    struct stack_memory *stack;
};

enum { UNWOUND_MAX = 96 }; /* the innermost are kept */

struct unwound {
    size_t depth;
    struct native_frame {
        const struct code_mapping *mapping;
        uint64_t address;  /* within the instruction that was running, or that made the call */
    } frames[UNWOUND_MAX]; /* the innermost first */
};

/* With `only_caller`, it stops at the first frame that is not the C library's. Fails at a frame
 * for which the map is out of date, and keeps those before it. */
bool unwinder_run(const struct unwinder *unwinder, struct registers registers, bool only_caller,
                  struct unwound *unwound);
