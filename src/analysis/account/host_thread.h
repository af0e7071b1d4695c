/* What is known of one host thread: its open slices, and the states that it has been in. */
#pragma once

#include "analysis/result/account.h"
#include "timeline/slice.h"

/* The context of a process before its first event. */
enum { CONTEXT_STARTING = NO_RANGES + 1 };

/* A context's node has an event's name, or one of these marks with a number. */
enum {
    CONTEXT_NUMBER_BITS = 28,
    CONTEXT_STACK = 1 << CONTEXT_NUMBER_BITS,  /* of a call or a sample */
    CONTEXT_STATE = 2 << CONTEXT_NUMBER_BITS,  /* a sample's enum thread_state */
    CONTEXT_AFTER = 3 << CONTEXT_NUMBER_BITS,  /* the stack of the call before a stretch... */
    CONTEXT_BEFORE = 4 << CONTEXT_NUMBER_BITS, /* ...and, in its child, that of the call after */
};

static inline uint32_t context_number(uint32_t name)
{
    return name & ((1U << CONTEXT_NUMBER_BITS) - 1);
}

/* What a thread was doing, from `start` until its next state. */
struct host_state {
    int64_t start;
    union {
        struct {
            uint64_t context : 32;
            uint64_t
                cause : 8; /* input, allocation or peer-wait, if it is in one of those; or none */
            uint64_t issues_collective : 1;
            uint64_t is_open : 1;     /* false if it was in nothing that was traced */
            uint64_t is_unplaced : 1; /* see host_stacks.h */
            uint64_t unused : 21;
        };
        uint64_t key; /* tells states apart */
    };
};

/* How long a thread has spent in the activities that a replay treats apart. */
struct host_times {
    int64_t input, allocation, peers, collectives;
};

struct host_slice {
    int64_t start, end;
    uint32_t name;
    enum event_role role;
    struct host_state state;
};

struct host_thread {
    ARRAY(struct host_slice) open; /* by start; some may have ended, since ranges need not nest */
    ARRAY(struct host_state) history;
    size_t trim_at;
    struct host_times times;        /* up to the last state's start */
    struct stacked_thread *stacked; /* NULL until it has had a stack */
};
