/* Events: things that a job did, each with a name and a span of time. The probe uses this header
 * too, so it declares only data. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EVENTS_PER_BATCH_MAX = 1 << 16, EVENT_NAME_MAX = 32000 };

/* These numbers, and those of the flags, are part of the recording format. */
enum event_kind {
    EVENT_RANGE,    /* an annotation by the program */
    EVENT_MARK,     /* the same, of one moment */
    EVENT_API,      /* a call to a GPU's runtime or driver */
    EVENT_KERNEL,   /* on a GPU */
    EVENT_TRANSFER, /* on a GPU: a copy, a memset or a migration */
    EVENT_CONTEXT,  /* the moment at which a process took hold of a GPU */
    EVENT_MPI,      /* a call */
    EVENT_MESSAGE,  /* one of several that an MPI call sent or received, with that call's times */
    EVENT_OPENACC,
    EVENT_KINDS,
};

enum event_flag {
    /* A range that lasts is said twice: early, with no end yet, and again when it has one. Sinks
     * that keep only a window of time need the first. Others pass over it. */
    EVENT_OPENS = 1 << 0,
    EVENT_CLOSES = 1 << 1,
    EVENT_UNFINISHED = 1 << 2, /* its thread or its process ended first */
    EVENT_PAGEABLE = 1 << 3,   /* of the host's side of a copy */
    EVENT_PINNED = 1 << 4,
    EVENT_SENDS = 1 << 5,
    EVENT_RECEIVES = 1 << 6,
    EVENT_COLLECTIVE = 1 << 7,
    EVENT_SYNCHRONIZES = 1 << 8, /* a collective that no rank leaves before all have come */
    EVENT_REPEATED = 1 << 9,     /* it stands for `link` calls, and lasts as long as all of them */
};

/* What is unknown, or does not apply, is -1. */
struct event {
    int64_t start;
    int64_t end;
    int64_t bytes;
    uint32_t name; /* among those of its batch */
    uint16_t kind;
    uint16_t flags;
    int32_t rank;
    int32_t pid;
    int32_t track;  /* the thread, or the stream on `device` */
    int32_t device; /* the id of a GPU */
    /* Within a process, a call and the GPU work that it launched have the same link. A collective
     * that synchronises has its number among those of its communicator. 0 is none. */
    uint32_t link;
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
        struct {
            int32_t peer; /* a world rank: the other end, or a collective's root */
            int32_t tag;
            int32_t communicator; /* the same number on each of its ranks; 0 is the world */
        } mpi;
        struct {
            int32_t gangs;
            int32_t workers;
            int32_t vector_length;
        } openacc;
    };
};

/* A batch, in no particular order. It carries its own names, so nobody has to remember them all. */
struct events {
    size_t count;
    const struct event *at;
    size_t name_count;
    char *const *names;
};

static inline struct event event_make(enum event_kind kind, int64_t start, int64_t end)
{
    return (struct event){start,
                          end,
                          -1,
                          0,
                          (uint16_t)kind,
                          0,
                          -1,
                          -1,
                          -1,
                          -1,
                          0,
                          {{-1, -1, -1, -1, -1, -1, -1, -1, -1}}};
}

static inline const char *event_kind_name(enum event_kind kind)
{
    static const char *const names[EVENT_KINDS] = {
        "range", "mark", "api", "kernel", "transfer", "context", "mpi", "message", "openacc"};
    return names[kind];
}

static inline bool event_is_on_gpu(const struct event *event)
{
    return event->kind == EVENT_KERNEL || event->kind == EVENT_TRANSFER;
}

/* The one of its flags that a person would want told, or "". */
static inline const char *event_remark(const struct event *event)
{
    static const struct {
        enum event_flag flag;
        const char *word;
    } remarks[] = {{EVENT_UNFINISHED, "unfinished"}, {EVENT_PAGEABLE, "pageable"},
                   {EVENT_PINNED, "pinned"},         {EVENT_SENDS, "sent"},
                   {EVENT_RECEIVES, "received"},     {EVENT_COLLECTIVE, "collective"}};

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
