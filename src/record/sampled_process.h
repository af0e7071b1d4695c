/* Samples one process's threads: each one's state from /proc, and its stack. A thread that has not
 * run since it was found blocked costs one small read. */
#pragma once

#include "model/event.h"
#include "stacks/perf_event.h"
#include "stacks/stack_reader.h"

/* What a sampler's processes share. */
struct sampling_context {
    struct stack_reading reading;
    struct perf_sample perf;
    int access; /* a channel for record/proc_access.h */

    /* A sample's `name` is its enum thread_state, and its stack is in `reading`. */
    void (*take)(struct sampling_context *context, const struct event *sample);

    /* The rest is for the sampler to tell the user of. */
    int perf_failure;                  /* errno from the last event that could not be opened */
    int64_t unsampled_native;          /* the time that threads ran for with no such event... */
    int64_t unsampled_python;          /* ...and that Python's did, where they needed one */
    struct python_interpreter unknown; /* only its name is set, and only if one was seen */
};

struct sampled_process;

/* NULL if the process's memory cannot be opened. */
struct sampled_process *sampled_process_open(struct sampling_context *context, int pid);

/* Ends each thread's sample, and begins its next. Returns false if the process has ended or called
 * exec, and must be closed. */
bool sampled_process_sample(struct sampled_process *process, int64_t now);

/* Ends each thread's sample, and frees the process. */
void sampled_process_close(struct sampled_process *process, int64_t now);
