/* One MPI call in progress, and its arguments by their letters in mpi_calls.h. */
#pragma once

#include "probe/mpi/mpi_event.h"
#include "probe/mpi/mpi_handles.h"
#include "probe/mpi/mpi_trace.h"

enum { FEW = 32 };

struct awaited_request {
    word handle;
    uint64_t posted; /* as in struct mpi_request; 0 if the request is unknown */
};

/* A request that a call has completed. */
struct completion {
    uint64_t posted; /* as in struct mpi_request */
    word handle;
    size_t status; /* its place among the call's statuses */
};

struct step {
    const struct mpi_call *call;
    word *arguments;
    struct writer *writer;
    uint32_t stack;
    int64_t start, end; /* in ticks */
    struct mpi_event event;
    struct mpi_group *group; /* a counted reference */
    int64_t bytes;           /* that the arguments describe, or -1 */
    bool fruitful;           /* it sent or received */

    /* What the call will overwrite, and room for statuses that the caller does not want. */
    word handle;
    struct mpi_request readied; /* the partitioned send that it completes, if that has a name */
    struct awaited_request *requests;
    struct completion *completions; /* room for as many as there are requests */
    void *allocated;
    struct awaited_request few_requests[FEW];
    struct completion few_completions[FEW];
    word few_statuses[FEW * MPI_STATUS_SIZE_MAX / sizeof(word)];
};

static inline bool has(const struct step *step, char letter)
{
    return mpi_has(step->call, letter);
}

static inline word get(const struct step *step, char letter)
{
    return *mpi_argument(step->call, step->arguments, letter);
}

static inline int int_at(const struct step *step, char letter, size_t index)
{
    return ((const int *)get(step, letter))[index]; /* NOLINT(*-int-to-ptr) */
}
