/* What is known of one call of a collective, from PyTorch's arguments or from its own event. */
#pragma once

#include "analysis/pass.h"
#include "analysis/result/collectives.h"

struct collective_call {
    /* COMMUNICATION_NONE if the arguments are about something else. */
    enum communication operation;
    int ranks;        /* 0 if unknown */
    int64_t bytes;    /* see struct collective_row; 0 if unknown */
    uint64_t group;   /* the same on each of the group's ranks; 0 if unknown */
    int32_t sequence; /* its number in the group; 0 if unknown */
};

/* A value that is impossible counts as unknown. */
struct collective_call collective_call_read(struct argument_list arguments);

/* For an MPI collective or an EVENT_NCCL. `world` is the number of the job's ranks, or 0. */
struct collective_call collective_call_of(const struct slices *slices, const struct slice *call,
                                          int world);
