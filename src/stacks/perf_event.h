/* Gets a running thread's registers, and a copy of the top of its stack, from the kernel. The
 * thread is neither stopped nor signalled: a timer interrupt takes one sample each time that it is
 * asked.
 */
#pragma once

#include "stacks/call_frames.h"

enum { PERF_STACK_BYTES = 16 << 10 };

/* A zeroed event is closed. */
struct perf_event {
    int fd;
    void *ring;
    bool is_armed;
    bool skips_kernel; /* It may not interrupt a thread that is in the kernel. */
    uint64_t ran;      /* the thread's CPU time while it was armed, at the last look */
};

struct perf_sample {
    struct stack_memory stack;
    int64_t time; /* by CLOCK_MONOTONIC */
    struct registers registers;
    size_t size;
    uint8_t bytes[PERF_STACK_BYTES]; /* from the stack pointer up */
};

/* `thread` is 0 for the caller. Sets errno on failure. */
bool perf_event_open(struct perf_event *event, int thread);

/* Asks for a sample, which is taken once the thread has run for another 250 us. */
void perf_event_arm(struct perf_event *event);

enum perf_outcome {
    PERF_SAMPLED,
    PERF_NOT_YET,   /* none was asked for, or the thread has hardly run since */
    PERF_IN_KERNEL, /* where the thread could not be interrupted; a later sample would mislead */
};

/* Says what has happened since the last call. */
enum perf_outcome perf_event_collect(struct perf_event *event, struct perf_sample *sample);

void perf_event_close(struct perf_event *event);
