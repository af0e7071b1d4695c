/* Turns the MPI calls that a process is in, and its incomplete requests, into events. The probe
 * describes both in its shared memory (probe/core/layout.h). */
#pragma once

#include "model/batch.h"
#include "probe/core/layout.h"

/* A copy of what the probe says of a thread's call. */
struct open_call {
    int64_t ticks; /* at its start; 0 if there is no call */
    uint32_t stack;
    unsigned name;
    enum probe_polls polls;
    struct probe_transfer transfers[2];
};

/* There is no call if the thread entered or left one meanwhile. */
struct open_call open_calls_read(const struct probe_open_call *call);

/* Where the events go. Their rank and pid are `like`'s, and they are at its time. */
struct open_call_output {
    struct batch *batch;
    struct event like;
};

/* Adds a call's EVENT_PENDING events. `stack` is in the batch's table. */
void open_calls_add(const struct open_call_output *output, const struct open_call *call, int thread,
                    const char *name, uint32_t stack, int64_t waited);

/* A thread whose call has been added. */
struct waiting_thread {
    int id;
    int64_t ticks; /* at the call's start; -1 if it is not known which requests it awaits */
};

/* Adds the process's requests, unless it has too many to list. */
void open_calls_add_requests(const struct open_call_output *output,
                             const struct probe_header *header,
                             const struct waiting_thread *threads, size_t count);
