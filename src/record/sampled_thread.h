/* Samples one thread: its state from /proc, and its stack. A sample is given once the next round
 * has shown how long it stands for. A thread that has not run since it was found blocked costs one
 * small read, and its sample goes on. So does that of a native thread that is waiting for a core.
 *
 * A state is taken to change half way between two rounds. That is fair only if the rounds come
 * whatever the thread does. A sampler that shares the thread's core may get to run just when the
 * thread blocks. So next to a late round, the kernel's count of the thread's time says when its
 * state changed, and a run that no round saw gets a sample of its own. */
#pragma once

#include "model/event.h"
#include "record/proc_access.h"
#include "stacks/perf_event.h"
#include "stacks/stack_reader.h"

/* What a sampler's threads share. */
struct sampling_context {
    struct stack_reading reading;
    struct map intact_stacks; /* of blocked native threads, by their numbers in `reading` */
    struct perf_sample perf;
    bool kernel_counts_turns; /* if so, 0 turns means that a thread has yet to run */
    struct proc_access access;
    int64_t delay; /* by which this round began late */

    /* A sample's `name` is its enum thread_state, and its stack is in `reading`. */
    void (*take)(struct sampling_context *context, const struct event *sample);

    /* The rest is for the sampler to tell the user of. */
    int perf_failure;                  /* errno from the last event that could not be opened */
    int64_t unsampled_native;          /* the time that threads ran for with no such event... */
    int64_t unsampled_python;          /* ...and that Python's did, where they needed one */
    int64_t unsampled_kernel;          /* that native threads ran for in the kernel, unseen */
    struct python_interpreter unknown; /* only its name is set, and only if one was seen */
};

/* From /proc/PID/task/TID/schedstat. The counts are 0 if the kernel does not keep them, and `turns`
 * is -1 if the file cannot be read. */
struct scheduling {
    int64_t cpu_time, core_wait, turns;
    int64_t time; /* when it was read */
};

struct sampled_thread {
    struct sampling_context *context;
    struct stack_reader *reader; /* its process's */
    int id;
    int inner_id;        /* in its own pid namespace, as its interpreter and its probe know it */
    int scheduling_file; /* or -1 */
    struct scheduling scheduling;
    int64_t first_look;     /* when schedstat was first read; 0 once a core wait has ended */
    int64_t runnable_time;  /* on a core or waiting for one, since the last round */
    int64_t core_wait_owed; /* that no sample has shown yet */
    int64_t rounds_still;   /* in which it has not run, since its sample began */
    bool held_the_core;     /* it seems to have made the last round late */
    struct perf_event perf;
    bool lacks_perf;
    bool is_python;
    struct event sample; /* its name is THREAD_UNSAMPLED if there is none under way */
    char state;          /* as ps showed it when that sample began */
    bool has_partial_stack;
    int64_t began; /* the time up to which samples have been given */
    int64_t seen;  /* the last round in which the sample was found to hold */
    struct event last_wait;
};

struct sampled_thread sampled_thread_open(struct sampling_context *context,
                                          struct stack_reader *reader, int id, int inner_id);

/* Each round calls this. If it returns true, complete the thread's sample. If not, end that, and
 * begin the next. */
bool sampled_thread_has_stood_still(struct sampled_thread *thread);

/* Reads a blocked thread again if its stack could not be read whole, as when the thread or its
 * library was new. */
void sampled_thread_complete_sample(struct sampled_thread *thread, int64_t now);

void sampled_thread_end_sample(struct sampled_thread *thread, bool is_running);

/* `state` is as ps shows it, and was read just now. */
void sampled_thread_begin_sample(struct sampled_thread *thread, char state, int64_t now);

void sampled_thread_close(struct sampled_thread *thread, int64_t now);
