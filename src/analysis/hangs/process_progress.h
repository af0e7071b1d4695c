/* How far one process has come: what it is waiting in, which collectives it has entered, and when
 * it last did any work. Times are in nanoseconds, and 0 is never. Texts and stacks are in the
 * tables of the process's file (file_progress.h). */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "model/thread_state.h"

/* A process that is being killed may run its handlers for this long. That is not progress. */
#define DYING_TIME (3 * SECOND)

/* When a process worked. A burst is work with no pause as long as DYING_TIME. */
struct work_record {
    struct work_until {
        int64_t last;
        int64_t longest_pause;
    } all, before_burst;
    int64_t burst_start;
};

static inline void work_record_add(struct work_record *record, int64_t start, int64_t end)
{
    int64_t pause = start - record->all.last;

    if (pause >= DYING_TIME) {
        record->before_burst = record->all;
        record->burst_start = start;
        if (record->all.last)
            record->all.longest_pause = MAX(record->all.longest_pause, pause);
    }
    record->all.last = MAX(record->all.last, end);
}

/* Whether a thread works for a fair part of its time, and does not just wake to poll. */
struct duty {
    int64_t since, busy;
};

/* An MPI call that is open, or an incomplete request; or an NCCL call. The fields are as in its
 * event. */
struct operation {
    const char *name;
    uint32_t stack;
    int thread;
    uint16_t flags;
    bool is_call, is_awaited;
    int32_t peer, tag, communicator, sequence, ranks;
    int64_t bytes;
    int64_t start; /* of a call */
    bool polls;
};

enum { RECENT_CALLS = 256, CHANNELS_MAX = 4096 };

struct nccl_call {
    const char *name;
    int64_t bytes;
    int32_t sequence, root;
    uint32_t stack;
};

/* A communicator's collectives; or with NCCL, its messages to or from one peer. */
struct channel {
    bool is_nccl;
    uint16_t flags; /* EVENT_COLLECTIVE, EVENT_SENDS or EVENT_RECEIVES */
    int32_t communicator, peer;
    int32_t sequence; /* of the last call that has one, or 0 */

    /* MPI's last collective that did not synchronize. */
    int32_t number;
    const char *numbered_name;

    /* NCCL's */
    int32_t ranks, own_rank; /* or -1 */
    ARRAY(struct nccl_call)
    recent; /* by sequence modulo RECENT_CALLS; of messages, only the last */
};

struct thread_place {
    uint32_t stack;
    enum thread_state state;
    int64_t time;
};

struct process_progress {
    int pid, rank;
    int64_t seen;    /* its last event or sample */
    int64_t sampled; /* its last sample */
    int64_t ended;
    bool is_stopped;
    bool has_running_stacks; /* without perf events, a native thread has a stack only if blocked */

    int main_thread;          /* the one that last called MPI or NCCL, or else the first */
    int64_t first_call;       /* of MPI or NCCL */
    struct thread_place call; /* the last such call that returned, other than a poll */
    bool has_finalized;
    struct thread_place latest; /* the main thread's last sample */
    struct thread_place rest;   /* the last in which it was blocked, with no work going on */
    uint32_t wait_stack;        /* of the last in which it was blocked */
    uint32_t long_wait_stack;   /* likewise, for long */

    struct work_record traced; /* its calls returned, its ranges ended or its GPU work ran */
    struct work_record any;    /* that, or any of its threads ran or did I/O */
    int64_t own_code_ran;      /* beside an open MPI call */
    struct duty any_duty, own_duty;

    ARRAY(struct operation) pending;
    int64_t observed; /* when those were pending */
    int64_t polled;
    int spinning_thread; /* it did nothing between its polls, up to that time; or 0 */
    bool poller_works;   /* by the last stack of a thread that polls */

    struct operation nccl_init; /* an open call that makes a communicator, if it has a name */
    ARRAY(struct channel) channels;
    struct map channels_by_key;
    struct map sent, received; /* how many messages, by the peer's rank */
};

static inline uint64_t channel_key(bool is_nccl, unsigned flags, int32_t communicator, int32_t peer)
{
    return map_mix(map_key(communicator, peer), (uint64_t)flags << 1 | is_nccl) ^ flags;
}

/* NULL if the process has made no such call. */
const struct channel *process_progress_find_channel(const struct process_progress *process,
                                                    uint64_t key);

/* The thread's pending call, or NULL. */
const struct operation *process_progress_find_call(const struct process_progress *process,
                                                   int thread);

/* Whether the pending calls were still open when the process was last seen. */
bool process_progress_has_open_call(const struct process_progress *process);

/* A process that is stopped takes no more part in its calls. */
static inline bool process_progress_is_in_call(const struct process_progress *process)
{
    return process_progress_has_open_call(process) && !process->is_stopped;
}

/* Leaves out a last burst that ended in the process's death. */
struct work_until process_progress_work(const struct process_progress *process,
                                        const struct work_record *record);

/* What a name says of its events. */
enum call_class { CALL_OTHER, CALL_POLL, CALL_MESSAGE, CALL_FINALIZE, CALL_NCCL_INIT };

enum call_class process_progress_classify(const char *name);

/* What a sample's stack shows of a thread. */
enum stack_class {
    STACK_UNCLASSIFIED,
    STACK_IDLES, /* it spins in MPI or OpenMP, sleeps, or is a library's own thread */
    STACK_WORKS, /* for the program's code */
};

/* An event, with what its numbers stand for. */
struct progress_event {
    const struct event *event;
    const char *name; /* only of MPI and NCCL */
    enum call_class class;
    uint32_t stack;
    enum thread_state state;      /* of a stack sample */
    enum stack_class stack_class; /* likewise; only in a driver or beside a call */
    int64_t waited, group_size;   /* its arguments, or -1 */
    bool is_awaited;
};

/* A process's events must come roughly in the order of their ends, as they were recorded. */
void process_progress_add(struct process_progress *process, const struct progress_event *more);

/* Replaces each of its stacks by what `renumber` returns. */
void process_progress_renumber_stacks(struct process_progress *process,
                                      uint32_t (*renumber)(void *context, uint32_t stack),
                                      void *context);

void process_progress_free(struct process_progress *process);
