/* The part of the result that adds time up by call path, for the report's flame graph. A path is a
 * stack whose frames may also be ranges, operators, calls and kernels, which have no file. It is
 * empty unless the analysis was asked for it. */
#pragma once

#include "model/stacks.h"

enum path_weight {
    PATH_GPU,  /* the work that it launched */
    PATH_IDLE, /* the GPUs' idleness that is blamed on it */
    PATH_CPU,  /* by stack samples */
    PATH_WEIGHTS,
};

struct path_times {
    int64_t of[PATH_WEIGHTS]; /* in nanoseconds */
};

struct call_paths {
    struct stack_table stacks;
    ARRAY(struct path_times) self; /* by path; it may not reach the last ones */
};

void call_paths_add(struct call_paths *paths, uint32_t path, enum path_weight weight, int64_t time);
void call_paths_free(struct call_paths *paths);
