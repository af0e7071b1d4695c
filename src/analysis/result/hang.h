/* Whether the ranks were waiting for each other in vain at the recording's end. docs/hangs.md gives
 * the method. Times are in nanoseconds, and the texts and stacks belong to the hang. */
#pragma once

#include "analysis/result/account.h"
#include "base/buffer.h"
#include "model/event.h"

enum hang_kind {
    HANG_NONE,
    HANG_LATE,     /* the culprits are alive, outside MPI, and do nothing */
    HANG_DIED,     /* they have ended, or their recordings stop */
    HANG_MISMATCH, /* they are in another collective than the rest */
    HANG_CYCLE,    /* they wait for each other, at least one of them for a message */
    HANG_AT_WORK,  /* no hang: the culprits keep the others waiting, but are at work */
};

/* A rank that waits, or is waited for. */
struct hung_rank {
    int rank, pid; /* the pid is -1 if it is unknown */
    const char *host;
    bool is_culprit;
    int64_t since; /* when it began to wait, last worked, or died */

    /* Of one that waits. */
    const char *call;     /* that it is in, or has queued; NULL if it does not wait */
    const char *transfer; /* the collective that it waits for, if the call only completes it */
    unsigned flags; /* EVENT_SENDS, EVENT_RECEIVES or EVENT_COLLECTIVE; 0 if that is unknown */
    int peer, tag;  /* -1 for any; of a collective, the root and its number */
    int communicator;
    int64_t bytes; /* of an NCCL call; otherwise -1 */
    int awaited;   /* a culprit that it waits for directly, or -1 */

    /* Of one that does not. */
    enum thread_state state;
    bool is_dead;
    bool was_seen_to_end; /* otherwise its recording stops */
    int exit_code;        /* or -1 */

    uint32_t stack;    /* the program's frames, and the library function that the last one called */
    struct place line; /* of that stack; its `file` is NULL if it has none */
};

/* Ranks that are doing the same thing, with the same stack. */
struct rank_group {
    ARRAY(int) ranks; /* in order */
    bool is_culprit;
    const char *doing; /* "in MPI_Barrier", "asleep", "dead" */
    uint32_t stack;
    struct place line;
};

struct hang {
    enum hang_kind kind;
    bool is_over;                    /* the waiting ranks have ended */
    struct interval when;            /* from the first wait's start until they were last seen */
    ARRAY(struct hung_rank) ranks;   /* in order */
    ARRAY(struct rank_group) groups; /* the culprits' first, and then the largest */
    bool has_long_calls;             /* some call had been open for long, hang or not */
    struct stack_table stacks;
    struct names texts;
};

static inline bool hang_is_found(const struct hang *hang)
{
    return hang->kind != HANG_NONE && hang->kind != HANG_AT_WORK;
}

/* Appends "rank 3" or "ranks 0-5, 7 and 9". They must be in order. */
void hang_name_ranks(const int *ranks, size_t count, struct buffer *out);

void hang_free(struct hang *hang);
