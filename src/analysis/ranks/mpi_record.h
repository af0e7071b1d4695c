/* What is kept of an MPI event until it can be matched with other ranks' events. A rank may have
 * millions, so it is small. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The fields are as in struct event. */
struct mpi_record {
    int64_t start, end;
    int64_t bytes;
    union {
        int32_t peer;      /* of a message */
        int32_t operation; /* a collective's enum communication */
    };
    int32_t communicator;
    union {
        int32_t tag;      /* of a message */
        int32_t sequence; /* of a collective */
    };
    uint32_t owner : 29; /* its rank's number in the unit's timeline */
    bool is_collective : 1;
    bool sends : 1;       /* or starts a persistent collective */
    bool shares_call : 1; /* it is one of several messages of one call, such as MPI_Waitall */
};
