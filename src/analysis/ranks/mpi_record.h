/* What is kept of an MPI event until it can be matched with other ranks' events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The fields are as in struct event. */
struct mpi_record {
    int64_t start, end;
    int64_t bytes;
    int32_t rank, file;
    int32_t peer, tag, communicator, sequence;
    uint16_t flags;
    bool shares_call; /* it is one of several messages of one call, such as MPI_Waitall */
};
