/* The part of the result that compares ranks. Times are in nanoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "timeline/event_names.h"

struct rank_result {
    int rank;
    int pid;
    int source; /* the file that has it */
    bool has_events;
    bool has_own_file;
    int device; /* the traced id of the GPU that ran its longest operation, or -1 */
    int64_t mpi_time, gpu_time;
    int64_t mpi_span, mpi_time_in_span; /* from the end of MPI_Init to MPI_Finalize */
    int64_t communication_time;         /* in kernels such as NCCL's */
    int64_t messages, message_bytes;    /* sent */
    int64_t sender_wait;                /* in receives, before the message was sent */
    int64_t collective_wait;            /* in collectives, before the last rank arrived */
    int64_t caused_wait; /* of both kinds, that other ranks spent waiting for this one */
};

/* The messages from one rank to another. */
struct route {
    int from, to;
    int64_t count, bytes;
    /* The least time from a send's start to its receive's end; INT64_MAX if none were matched. */
    int64_t quickest;
};

/* The ranks' waits for the last of them, in one communicator's collectives of one kind. */
struct collective_waits {
    enum communication operation;
    int32_t communicator;
    int64_t time;
};

struct ranks {
    ARRAY(struct rank_result) list; /* sorted by rank */
    size_t with_events;             /* how many of them have events */
    int expected;                   /* how many the launcher started, if that is known; or 0 */
    ARRAY(struct collective_waits) collective_waits; /* a kind may have several entries */
    ARRAY(struct route) routes;                      /* the most bytes first */
};
