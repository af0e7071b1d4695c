/* Makes one MPI call for the job, and records it as events. */
#pragma once

#include "probe/core/writer.h"
#include "probe/mpi/mpi_library.h"

enum { MPI_ARGUMENTS_MAX = 13 };

typedef int mpi_function(word, word, word, word, word, word, word, word, word, word, word, word,
                         word);

enum mpi_role {
    ROLE_PLAIN,
    ROLE_INIT,
    ROLE_NEW_SESSION,
    ROLE_FREE_SESSION,
    ROLE_POLL,
    ROLE_SEND,
    ROLE_RECEIVE,
    ROLE_POST, /* a receive that completes later */
    ROLE_EXCHANGE,
    ROLE_PREPARE, /* makes a persistent request */
    ROLE_START,
    ROLE_READY, /* marks partitions of a send as ready */
    ROLE_WAIT,
    ROLE_FREE_REQUEST,
    ROLE_PROBE,
    ROLE_MATCH, /* a matched probe */
    /* Collectives */
    ROLE_ALL,     /* each rank needs data from all, and gives all of them the same data */
    ROLE_TO_EACH, /* each rank needs data from all, and gives each of them different data */
    ROLE_SOME,    /* some ranks need not wait for all, as in a broadcast or a scan */
    ROLE_SCATTER, /* as ROLE_SOME, but a rank's bytes are those that it receives */
    /* Communicators and windows */
    ROLE_NEW_GROUP,
    ROLE_NEW_WINDOW,
    ROLE_FREE_GROUP,
};

/* Where a wrapper forwards calls from one range of code. The target depends on the caller, since a
 * process may hold several MPIs. */
struct mpi_route {
    struct address_range callers;
    mpi_function *function;
    void *scope;         /* the dlsym() handle in which `function` was found */
    const void *library; /* as mpi_library_in() gives it */
    bool traced;
    const struct mpi_route *next;
};

struct mpi_call {
    const char *name;   /* "MPI_Send", for its other forms too */
    const char *symbol; /* "MPI_Send_c" */
    enum mpi_role role;
    const char *arguments;
    bool large; /* its counts have 64 bits */
    bool polls;
    bool is_collective;   /* all of its communicator's ranks make it, in the same order */
    bool names_its_peers; /* it may block for the ranks that its arguments name */
    struct hashed_name hashed_name;
    bool persistent;              /* it makes a persistent request */
    uint8_t place['z' - 'A' + 1]; /* by letter (mpi_calls.h): the argument's index, plus one */
    const struct mpi_route *_Atomic routes[2]; /* of the MPI_ and of the PMPI_ wrapper */
};

/* Fills in the fields from `polls` to `place`, from the name, the role and the arguments. */
void mpi_prepare(struct mpi_call *call);

static inline bool mpi_has(const struct mpi_call *call, char letter)
{
    return call->place[letter - 'A'] != 0;
}

/* With counts by rank, some ranks may have nothing to wait for. */
static inline bool mpi_may_synchronize(const struct mpi_call *call)
{
    return (call->role == ROLE_ALL || call->role == ROLE_TO_EACH) && !mpi_has(call, 'v') &&
           !mpi_has(call, 'V');
}

static inline word *mpi_argument(const struct mpi_call *call, word *arguments, char letter)
{
    return &arguments[call->place[letter - 'A'] - 1];
}

static inline int mpi_invoke(mpi_function *function, const word *a)
{
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                    a[12]);
}

/* Returns the call's result. It may change `arguments`. `frame` is the wrapper's. */
int mpi_trace(const struct mpi_call *call, const struct mpi_route *route, word *arguments,
              const void *frame);
