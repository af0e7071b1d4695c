/* The part of the result that compares ranks. Times are in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct rank_result {
    int rank;
    int pid;
    int source; /* the file that has it */
    bool has_events;
    bool has_own_file;
    int64_t mpi_time, gpu_time;
    int64_t communication_time;      /* in kernels such as NCCL's */
    int64_t messages, message_bytes; /* sent */
    int64_t sender_wait;             /* in receives, before the message was sent */
    int64_t collective_wait;         /* in collectives, before the last rank arrived */
    int64_t caused_wait; /* of both kinds, that other ranks spent waiting for this one */
};

/* The messages from one rank to another. */
struct route {
    int from, to;
    int64_t count, bytes;
    /* The least time from a send's start to its receive's end; INT64_MAX if none were matched. */
    int64_t quickest;
};

struct ranks {
    ARRAY(struct rank_result) list; /* sorted by rank */
    size_t with_events;             /* how many of them have events */
    int expected;                   /* how many the launcher started, if that is known; or 0 */
    ARRAY(struct route) routes;     /* the most bytes first */
};
