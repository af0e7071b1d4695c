/* Binds this process to a GPU and its cores before it starts the job, for `bind` and `--bind`.
 * A failure is only a warning, and the job then runs unbound. */
#pragma once

#include "place/binding.h"

struct bind_options {
    char *const *command; /* the job; NULL in a dry run */
    const char *gpu;      /* an index, a UUID or a PCI address; NULL to choose one */
    enum visibility visibility;
    bool dry_run; /* describe the plan, and change nothing */
    size_t ranks; /* how many ranks a dry run plans for; 0 for this process alone */
    PRINTF_LIKE(1) void (*warn)(const char *format, ...);
};

enum bind_result {
    BIND_DONE,
    BIND_FAILED,      /* a warning has said why */
    BIND_NO_SUCH_GPU, /* `gpu` names none that this process may use; there was no warning */
};

/* A dry run appends a line for each rank to `plan`, which may otherwise be NULL. */
enum bind_result bind_process(const struct bind_options *options, struct buffer *plan);
