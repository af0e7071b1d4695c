/* The ranks of one run as they stood at the recording's end, and who was waiting for whom. Times
 * are in nanoseconds. */
#pragma once

#include "analysis/hangs/file_progress.h"
#include "analysis/hangs/wait_graph.h"

/* No shorter wait is a hang. */
#define SHORTEST_HANG (5 * SECOND)

enum standing {
    STANDING_UNKNOWN, /* it has no recording, or nothing shows whether it works */
    STANDING_WORKING,
    STANDING_STUCK, /* it waits for no rank, and does nothing */
    STANDING_DEAD,
    STANDING_WAITING,
};

struct standing_rank {
    const struct file_progress *file;       /* NULL if it has none */
    const struct process_progress *process; /* likewise */
    enum standing standing;
    int64_t helpers_worked; /* when another of its processes last did */
    int64_t ended;          /* 0 if it was not seen to */
    int64_t until;          /* when it ended, or was last known to be alive */
    int64_t since;          /* when it began to wait, or else last worked */

    const struct operation *call; /* the MPI call that it has waited in for long; or NULL */
    bool is_in_long_call;         /* even if it works beside that */
    /* It may be waiting for any rank, or for a transfer that is under way. So it may yet go on. */
    bool is_doubtful;
};

/* Why a rank has an edge. */
struct reason {
    struct operation call;     /* that it is in, or with NCCL has queued */
    struct operation transfer; /* the message or the collective; perhaps the call itself */
    bool is_nccl;
};

struct members {
    ARRAY(int) ranks; /* in order */
};

/* The graph's first nodes are the ranks. Each later one stands for a set of ranks, so that a
 * collective of n ranks needs n edges and not n squared. */
struct standstill {
    ARRAY(struct standing_rank) ranks;
    struct wait_graph graph;
    uint32_t everyone; /* the node for all the ranks */
    ARRAY(struct reason) reasons;
    struct map sets;           /* their nodes, by a hash of what they are for */
    struct map members_by_key; /* indices in `members`, by channel_key() */
    ARRAY(struct members) members;
    bool has_succeeded; /* every file's command ended with status 0 */
};

/* Gathers the ranks from the run's files. False if it has fewer than two, or two processes claim to
 * be one rank at once. Either way, standstill_free() releases it. */
bool standstill_gather(struct standstill *standstill, const struct file_progress *const *files,
                       size_t count);

/* The ranks that have made collective calls on the communicator. */
const struct members *standstill_members(const struct standstill *standstill, bool is_nccl,
                                         int32_t communicator);

/* The node for a set of ranks. If `*is_new`, the caller adds its members. */
uint32_t standstill_get_set(struct standstill *standstill, uint64_t key, bool *is_new);
void standstill_add_member(struct standstill *standstill, uint32_t set, int rank);

/* Adds the ranks that may be in the communicator, though they have made no call on it. */
void standstill_add_strangers(struct standstill *standstill, uint32_t set, bool is_nccl,
                              int32_t communicator, int32_t size);

/* Has the rank wait for a node. */
void standstill_add_wait(struct standstill *standstill, int rank, uint32_t node,
                         struct reason reason);

void standstill_free(struct standstill *standstill);
