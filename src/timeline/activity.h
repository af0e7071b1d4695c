/* What the name of a call, a range, an operator or a Python frame says that the host is doing. */
#pragma once

#include "model/event.h"
#include "model/stacks.h"

enum activity {
    ACTIVITY_UNKNOWN,
    /* Ranges that are steps, each with any number. A job may nest one kind in another. */
    ACTIVITY_PROFILER_STEP,
    ACTIVITY_ITERATION,
    ACTIVITY_STEP,

    ACTIVITY_WARM_UP,       /* a range of that name */
    ACTIVITY_INPUT,         /* a data loader, or reading files */
    ACTIVITY_ALLOCATION,    /* of a GPU's memory or of pinned memory, or freeing it */
    ACTIVITY_SYNC,          /* a call that only waits for a GPU */
    ACTIVITY_ASYNC_COPY,    /* a copy that is meant to return at once; it may block all the same */
    ACTIVITY_SETUP,         /* a call that makes a context, or compiles or loads code */
    ACTIVITY_COLLECTIVE,    /* a framework or NCCL is issuing one to the GPU */
    ACTIVITY_KERNEL_LAUNCH, /* a call that is sure to put a kernel or a graph on a GPU... */
    ACTIVITY_BEGIN_CAPTURE, /* ...unless its stream is being captured into a graph */
    ACTIVITY_END_CAPTURE,
    ACTIVITY_FILL,           /* a call that sets a GPU's memory; it may block until that is done */
    ACTIVITY_PROFILER_START, /* a call that asks a profiler to begin tracing */
    ACTIVITY_MPI,            /* MPI or Gloo, in which other ranks can keep this one waiting */
};

/* What may follow a step's name, as its number. */
#define STEP_NUMBER_CHARACTERS " #_-:=0123456789"

enum activity activity_of(enum event_kind kind, const char *name);

/* Whether a frame of a stack is a data loader's, or a library's that reads files. */
bool activity_frame_reads_input(const struct stack_frame *frame);

static inline bool activity_is_step(enum activity activity)
{
    return activity >= ACTIVITY_PROFILER_STEP && activity <= ACTIVITY_STEP;
}
