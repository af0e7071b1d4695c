/* Samples the stacks of the job's processes, on a thread of its own, since reading a process's
 * memory can block. docs/stacks.md gives the rates. The functions are for the recorder's main
 * thread. */
#pragma once

#include "base/map.h"
#include "model/sink.h"
#include "record/process_tree.h"

struct stack_sampler_options {
    struct process_tree *tree;
    int access;          /* a channel for record/proc_access.h */
    bool is_traced;      /* its calls are */
    int64_t from, until; /* the span to sample */
};

/* NULL if there is no thread to spare. */
struct stack_sampler *stack_sampler_start(const struct stack_sampler_options *options);

/* Ends the samples that are under way. It waits only a moment for the thread. */
void stack_sampler_stop(struct stack_sampler *sampler);

/* Gives the sink the samples and notes so far. A process's rank is its value in `ranks`, by pid, or
 * else `rank`. */
void stack_sampler_drain(struct stack_sampler *sampler, const struct map *ranks, int rank,
                         struct sink *sink);
