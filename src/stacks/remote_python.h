/* Reads a thread's Python frames from outside, while it runs. Frames may change or be freed
 * meanwhile, so all that is read is checked, and a stack that does not hold together is read again.
 */
#pragma once

#include "cpython/layout.h"
#include "stacks/code_map.h"
#include "stacks/remote_memory.h"

/* Zero it, and set the first three members. */
struct remote_python {
    struct code_map *map;
    struct symbol_files *files;
    struct remote_memory *memory;
    enum python_support support;
    bool awaits_file; /* that may hold an interpreter, and is slow to read */
    struct python_interpreter interpreter;
    struct map threads; /* each one's PyThreadState, by its id */
    int64_t listed_at;  /* the `now` at which those were listed */
};

/* Looks for an interpreter among the files in the map, unless it has found one. */
void remote_python_identify(struct remote_python *python);

/* Whether there is an interpreter, known or not, that may be running. */
bool remote_python_applies(struct remote_python *python);

/* Returns the stack of the thread with this id, in its own pid namespace; 0 if it has no frames or
 * they could not be read. The threads are listed at most once for each value of `now`. Sets
 * `read_at` to the moment that the stack is of. */
uint32_t remote_python_stack(struct remote_python *python, int thread, int64_t now,
                             struct stack_table *stacks, int64_t *read_at);

void remote_python_free(struct remote_python *python);
