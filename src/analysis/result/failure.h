/* How a job's command failed, from the exit status of each rank in its last attempt. */
#pragma once

#include "analysis/result/telemetry.h"

enum failure_kind {
    FAILURE_NONE,
    FAILURE_INTERRUPTED, /* by Ctrl-C */
    FAILURE_STOPPED,     /* by a signal that asks a process to end */
    FAILURE_KILLED,      /* by SIGKILL */
    FAILURE_CRASHED,     /* by any other signal */
    FAILURE_STATUS,      /* it exited by itself */
};

struct failure {
    enum failure_kind kind;
    const struct job *first; /* the file of the rank that failed first; NULL if none did */
    int signal;              /* that it died of, or 0 */

    /* Other ranks were stopped or killed at the same moment, so it is not to blame. */
    bool is_collective;
    /* The first rank of its run whose recording was cut short before then, or NULL. That one may
     * have failed earlier. */
    const struct job *vanished;

    /* Of the ranks of its run, itself included. */
    int recorded;
    int alike;           /* those with the same status */
    int then_signalled;  /* those with another status, that were stopped or killed */
    int64_t alike_until; /* when the last of `alike` ended */
};

struct failure failure_find(const struct telemetry_result *telemetry, bool is_live);

/* Whether the first rank to fail is known, and its being first means something. */
static inline bool failure_has_culprit(const struct failure *failure)
{
    return failure->kind > FAILURE_INTERRUPTED && !failure->is_collective && !failure->vanished;
}

/* Whether the file records one of Spark's executors. */
bool failure_is_of_executor(const struct job *file);

/* Whether it is an executor that ended by SIGTERM, which is how its driver lets it go. */
bool failure_is_dismissal(const struct job *file);
