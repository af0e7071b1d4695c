/* Reads the stacks of a running process's threads: Python frames if it runs Python, and otherwise
 * native ones. It is good for one program, so an exec needs a new reader. */
#pragma once

#include "stacks/remote_python.h"

/* What the readers of one thread share. Zero it, and set `files.unwinds`. */
struct stack_reading {
    struct symbol_files files;
    struct remote_memory memory;
    struct stack_table stacks; /* which the readers add to */
};

struct stack_reader {
    struct stack_reading *shared;
    int memory; /* a descriptor of /proc/PID/mem */
    struct code_map map;
    struct remote_python python;
};

/* Takes over `memory`. The reader must not move afterwards. */
void stack_reader_open(struct stack_reader *reader, struct stack_reading *shared, int pid,
                       int memory);

/* Begins a sample, so that memory is read afresh. Returns whether the process runs Python. */
bool stack_reader_begin(struct stack_reader *reader);

struct native_stack {
    uint32_t stack;      /* 0 if it could not be read, was not asked for, or is the driver's own */
    bool is_in_driver;   /* a GPU's */
    bool may_be_partial; /* for want of a newer map, or of a file that is slow to read */
};

/* `copy` is of the stack when the thread had these registers, at `time`; or NULL, if the thread is
 * blocked and its stack is still there. With `only_caller`, no stack is made. */
struct native_stack stack_reader_unwind(struct stack_reader *reader, struct registers registers,
                                        struct stack_memory *copy, int64_t time, bool only_caller);

void stack_reader_close(struct stack_reader *reader);
