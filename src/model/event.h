/* Events: things that a job did, each with a name and a span of time in nanoseconds. The probe
 * includes this header too, so nothing here needs to be linked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

enum { EVENTS_PER_BATCH_MAX = 1 << 16, EVENT_NAME_MAX = 32000 };

/* What the events of a kind mean to the analysis. Several kinds may share a role. */
enum event_role {
    ROLE_RANGE,         /* a span that the program annotated */
    ROLE_MARK,          /* a moment that the program annotated, or at which its tracing paused */
    ROLE_CALL,          /* a host thread's call to a GPU runtime, a driver or MPI */
    ROLE_OPERATOR,      /* a framework's operator, such as aten::mm */
    ROLE_FRAME,         /* a call of a Python function */
    ROLE_GPU_OPERATION, /* a kernel, copy, memset or migration, on a GPU's stream */
    ROLE_CONSTRUCT,     /* a directive's region, as in OpenACC */
    ROLE_MESSAGE,       /* one of several messages of an MPI call, with that call's times */
    ROLE_CONTEXT,       /* the moment at which a process created a context on a GPU */
    ROLE_STACK_SAMPLE,  /* a thread's stack at its start, standing for the time until its end */
    ROLE_STATUS,        /* what the recorder saw of a rank at one moment; no part of the trace */
};

/* Which member of the union in struct event a kind uses. */
enum event_details {
    DETAILS_NONE,
    DETAILS_KERNEL,
    DETAILS_TRANSFER,
    DETAILS_MPI,
    DETAILS_OPENACC,
};

/* The kinds of event: id, name, role, details, and category in a Chrome trace. Recordings store a
 * kind's position, so a new row goes at the end. */
/* clang-format off */
#define EVENT_KIND_TABLE(X) \
    X(RANGE,    "range",    RANGE,         NONE,     "user_annotation") \
    X(MARK,     "mark",     MARK,          NONE,     "mark") \
    X(API,      "api",      CALL,          NONE,     "cuda_runtime") \
    X(KERNEL,   "kernel",   GPU_OPERATION, KERNEL,   "kernel") \
    X(TRANSFER, "transfer", GPU_OPERATION, TRANSFER, "gpu_memcpy") \
    X(CONTEXT,  "context",  CONTEXT,       NONE,     "gpu_context") \
    X(MPI,      "mpi",      CALL,          MPI,      "mpi") \
    X(MESSAGE,  "message",  MESSAGE,       MPI,      "mpi_message") \
    X(OPENACC,  "openacc",  CONSTRUCT,     OPENACC,  "openacc") \
    X(OPERATOR, "operator", OPERATOR,      NONE,     "cpu_op") \
    X(PYTHON,   "python",   FRAME,         NONE,     "python_function") \
    X(PAUSE,    "pause",    MARK,          NONE,     "trace_pause") \
    X(STACK,    "stack",    STACK_SAMPLE,  NONE,     "stack_sample") \
    X(NCCL,     "nccl",     MARK,          MPI,      "nccl_call") \
    X(PENDING,  "pending",  STATUS,        MPI,      "mpi_pending") \
    X(EXIT,     "exit",     STATUS,        NONE,     "rank_exit")

#define EVENT_KIND_ID(id, ...) EVENT_##id,
enum event_kind { EVENT_KIND_TABLE(EVENT_KIND_ID) EVENT_KINDS };

#define EVENT_KIND_ROW(id, name, role, details, category) \
    {name, ROLE_##role, DETAILS_##details, category},
static const struct event_kind_info {
    const char *name;
    enum event_role role;
    enum event_details details;
    const char *category;
} event_kinds[EVENT_KINDS] = {EVENT_KIND_TABLE(EVENT_KIND_ROW)};
/* clang-format on */

/* These values are part of the recording format. */
enum event_flag {
    /* A long range is delivered twice: early with EVENT_OPENS and no end yet, and again with
     * EVENT_CLOSES. The first lets the timeline know that the range is open, and is all that
     * remains of it if the recorder is killed. A sink that wants only whole events skips it. */
    EVENT_OPENS = 1 << 0,
    EVENT_CLOSES = 1 << 1,
    EVENT_UNFINISHED = 1 << 2, /* its thread or its process ended first */
    EVENT_PAGEABLE = 1 << 3,   /* a copy whose host memory is pageable */
    EVENT_PINNED = 1 << 4,     /* a copy whose host memory is pinned */
    EVENT_SENDS = 1 << 5,
    EVENT_RECEIVES = 1 << 6,
    EVENT_COLLECTIVE = 1 << 7,
    EVENT_SYNCHRONIZES = 1 << 8, /* a collective that no rank leaves before all have arrived */
    EVENT_REPEATED = 1 << 9,     /* it stands for `mpi.calls` calls, and has their total duration */
    /* A persistent collective has two events of kind EVENT_MESSAGE each time that it runs. Their
     * `mpi.tag` numbers it within its communicator, and `mpi.sequence` counts its runs. */
    EVENT_STARTS = 1 << 10,
    EVENT_AWAITS_ALL = 1 << 11, /* its completion, which needs every rank to have started it */
    EVENT_PREFETCHED = 1 << 12, /* a migration that is known not to be for a page fault */
    EVENT_UNORDERED = 1 << 13,  /* its track may be a hardware queue, where operations overlap */
    EVENT_IN_DRIVER = 1 << 14,  /* a stack sample of a thread that was in a GPU's driver */
    EVENT_CUT = 1 << 15,        /* --range left out some of its time, or all. Never recorded. */
    /* A stack sample with no stack, of a thread that began to run at `start` and kept the sampler
     * from its core. The next sample's state holds from `end`. It shares the bit of a flag
     * that only GPU operations have. */
    EVENT_UNSEEN = EVENT_UNORDERED,
};

/* How a kernel's name begins if it stands for a whole graph, whose own work was not traced. */
#define EVENT_WHOLE_GRAPH "CUDA graph "

/* The keys of the arguments that the recorder gives to events. PyTorch has the first one too.
 *
 * An EVENT_PENDING with ARGUMENT_WAITED is an MPI call that has been open for that many
 * nanoseconds. The process's other such events of that moment are its incomplete requests, and have
 * ARGUMENT_AWAITED: 1 if the call on their track waits for them, and otherwise 0. */
#define ARGUMENT_GROUP_SIZE "Group size"
#define ARGUMENT_PAYLOAD "payload" /* the number that NVTX gave a range or a mark */
#define ARGUMENT_WAITED "waited_ns"
#define ARGUMENT_AWAITED "awaited"

/* A signed field is -1 if it is unknown or does not apply. */
struct event {
    int64_t start;
    int64_t end;
    int64_t bytes;
    uint32_t name; /* an index into its batch's names */
    uint16_t kind;
    uint16_t flags;
    int32_t rank;
    int32_t pid;
    int32_t track;  /* the thread, or the stream on `device` */
    int32_t device; /* the id of a GPU */
    /* Within a process, a call and the GPU operations that it launched share this. 0 is none. */
    uint32_t correlation;
    union {
        int32_t detail[9];
        struct {
            int32_t graph;
            int32_t grid[3];
            int32_t block[3];
            int32_t registers;
            int32_t shared_bytes;
        } kernel;
        struct {
            int32_t graph;
        } transfer;
        /* Of an EVENT_NCCL, `peer` is a rank in the communicator, and `tag` is the caller's own.
         * `sequence` counts the communicator's collectives, or the messages to or from that peer.
         */
        struct {
            int32_t peer; /* a world rank: the other end, or a collective's root */
            /* A collective that does not synchronize, or is pending, has here its number among all
             * of its communicator's, from 1. */
            int32_t tag;
            int32_t communicator; /* the same number on each of its ranks; 0 is the world */
            int32_t sequence;     /* numbers a communicator's synchronizing collectives, from 1 */
            int32_t calls;        /* with EVENT_REPEATED */
            int32_t ranks;        /* a collective's; only from the probe to the recorder */
        } mpi;
        struct {
            int32_t gangs;
            int32_t workers;
            int32_t vector_length;
        } openacc;
        /* The original duration of a range that --from clipped. Clipped ranges all start together,
         * so the longer one is taken to be the outer. */
        struct {
            int32_t seconds, nanoseconds;
        } unclipped;
    };
    uint32_t arguments; /* a list in its batch's table (model/arguments.h), or 0 */
    uint32_t stack;     /* a call stack in its batch's table (model/stacks.h), or 0 */
};

static inline void event_set_unclipped(struct event *range, int64_t duration)
{
    range->unclipped.seconds = (int32_t)MIN(duration / SECOND, INT32_MAX);
    range->unclipped.nanoseconds = (int32_t)(duration % SECOND);
}

/* A batch of events, in no particular order. It carries the names, arguments and stacks that they
 * refer to, so no table has to outlive it. A table that no event refers to may be NULL. */
struct events {
    size_t count;
    const struct event *at;
    size_t name_count;
    char *const *names;
    const struct argument_table *arguments;
    const struct stack_table *stacks;
};

/* The same batch with other events, such as those that passed a filter. */
static inline struct events events_with(const struct events *batch, const struct event *at,
                                        size_t count)
{
    struct events events = *batch;

    events.at = at;
    events.count = count;
    return events;
}

static inline struct event event_make(enum event_kind kind, int64_t start, int64_t end)
{
    return (struct event){.start = start,
                          .end = end,
                          .bytes = -1,
                          .kind = (uint16_t)kind,
                          .rank = -1,
                          .pid = -1,
                          .track = -1,
                          .device = -1,
                          .detail = {-1, -1, -1, -1, -1, -1, -1, -1, -1}};
}

/* EVENT_KINDS if there is no such kind. */
static inline enum event_kind event_kind_named(const char *name)
{
    int kind = 0;

    while (kind < EVENT_KINDS && strcmp(event_kinds[kind].name, name) != 0)
        kind++;
    return (enum event_kind)kind;
}

static inline enum event_role event_role(const struct event *event)
{
    return event_kinds[event->kind].role;
}

static inline enum event_details event_details(const struct event *event)
{
    return event_kinds[event->kind].details;
}

/* Whether the kind holds calls of a GPU's runtime or driver. Only those can launch GPU work. */
static inline bool event_kind_is_gpu_api(enum event_kind kind)
{
    return event_kinds[kind].role == ROLE_CALL && event_kinds[kind].details == DETAILS_NONE;
}

/* Whether the kind holds MPI's calls or messages. Other kinds share their details. */
static inline bool event_kind_is_mpi(enum event_kind kind)
{
    return kind == EVENT_MPI || kind == EVENT_MESSAGE;
}

static inline bool event_is_on_gpu(const struct event *event)
{
    return event_role(event) == ROLE_GPU_OPERATION;
}

/* Whether it is a GPU operation or a launch that --range keeps only to explain a gap. */
static inline bool event_is_outside(const struct event *event)
{
    return event->flags & EVENT_CUT && event->start == event->end;
}

/* How many calls or operations the event stands for. */
static inline int32_t event_repeats(const struct event *event)
{
    bool repeated = event->kind == EVENT_MPI && event->flags & EVENT_REPEATED;
    return repeated && event->mpi.calls > 0 ? event->mpi.calls : 1;
}

/* Recordings and exports have one field, the link, for three numbers that no event needs together:
 * `mpi.calls`, `mpi.sequence` or `correlation`. The kind and the flags say which. 0 is none. */
static inline bool event_link_is_mpi(const struct event *event)
{
    if (event->kind == EVENT_MESSAGE)
        return event->flags & (EVENT_STARTS | EVENT_AWAITS_ALL);
    if (event->kind == EVENT_NCCL || event->kind == EVENT_PENDING)
        return true;
    return event->kind == EVENT_MPI && event->flags & (EVENT_REPEATED | EVENT_SYNCHRONIZES);
}

static inline uint32_t event_link(const struct event *event)
{
    if (!event_link_is_mpi(event))
        return event->correlation;
    int32_t number = event->flags & EVENT_REPEATED ? event->mpi.calls : event->mpi.sequence;
    return number > 0 ? (uint32_t)number : 0;
}

/* Set the kind, the flags and the other details first. */
static inline void event_set_link(struct event *event, uint32_t link)
{
    event->correlation = event_link_is_mpi(event) ? 0 : link;
    if (event_link_is_mpi(event))
        *(event->flags & EVENT_REPEATED ? &event->mpi.calls : &event->mpi.sequence) =
            link > 0 && link <= INT32_MAX ? (int32_t)link : -1;
}

/* A word for the first of the flags listed below that the event has, or "". */
static inline const char *event_remark(const struct event *event)
{
    static const struct {
        enum event_flag flag;
        const char *word;
    } remarks[] = {{EVENT_UNFINISHED, "unfinished"}, {EVENT_PAGEABLE, "pageable"},
                   {EVENT_PINNED, "pinned"},         {EVENT_SENDS, "sent"},
                   {EVENT_RECEIVES, "received"},     {EVENT_COLLECTIVE, "collective"},
                   {EVENT_STARTS, "started"},        {EVENT_AWAITS_ALL, "completed"}};

    for (size_t i = 0; i < sizeof remarks / sizeof *remarks; i++) {
        if (event->flags & remarks[i].flag)
            return remarks[i].word;
    }
    return "";
}

/* A transfer's name, by the number that CUPTI and nsys give its direction. */
static inline const char *event_copy_name(int64_t direction)
{
    static const char *const names[] = {
        "memcpy",
        "memcpy Host-to-Device",
        "memcpy Device-to-Host",
        "memcpy Host-to-Array",
        "memcpy Array-to-Host",
        "memcpy Array-to-Array",
        "memcpy Array-to-Device",
        "memcpy Device-to-Array",
        "memcpy Device-to-Device",
        "memcpy Host-to-Host",
        "memcpy Peer-to-Peer",
        "migration Host-to-Device",
        "migration Device-to-Host",
        "migration Device-to-Device",
    };
    return names[direction > 0 && direction < (int64_t)(sizeof names / sizeof *names) ? direction
                                                                                      : 0];
}

/* A migration's flags, by the number that CUPTI and nsys give its cause. No kernel waits for one
 * that the program asked for, or that the driver made because of its access counters. */
static inline uint16_t event_migration_flags(int64_t cause)
{
    enum { BY_THE_PROGRAM = 1, BY_ACCESS_COUNTERS = 5 };
    return cause == BY_THE_PROGRAM || cause == BY_ACCESS_COUNTERS ? EVENT_PREFETCHED : 0;
}

enum copy_direction {
    COPY_TO_DEVICE = 1,
    COPY_TO_HOST = 2,
    COPY_ON_DEVICE = 8,
    COPY_ON_HOST = 9,
    COPY_TO_PEER = 10,
    MIGRATION_TO_DEVICE = 11,
    MIGRATION_TO_HOST = 12,
    MIGRATION_TO_PEER = 13,
};
