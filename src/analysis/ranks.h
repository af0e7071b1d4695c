/* What each rank of a job did. */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "model/fact.h"

struct rank_summary {
    int rank;
    int pid;
    int source; /* the file that has it */
    bool has_events;
    bool has_own_file;
    int64_t mpi_time, gpu_time;
    int64_t communication_time;      /* in kernels such as NCCL's */
    int64_t messages, message_bytes; /* sent */
    int64_t sender_wait;             /* in receives, before the message was sent */
    int64_t collective_wait;         /* in collectives, before the last rank came */
    int64_t caused_wait;             /* both of those, of the others, when it was the late one */
};

/* Zero it. */
struct ranks {
    ARRAY(struct rank_summary) list; /* by rank, after ranks_sort() */
    struct map places;
    size_t last; /* the place of the last one asked for */
    int expected;
};

struct rank_summary *ranks_find_or_add(struct ranks *ranks, int rank);

/* The result is valid until the next call. */
static inline struct rank_summary *ranks_reach(struct ranks *ranks, int rank)
{
    bool again = ranks->last < ranks->list.count && ranks->list.at[ranks->last].rank == rank;
    return again ? &ranks->list.at[ranks->last] : ranks_find_or_add(ranks, rank);
}

void ranks_sort(struct ranks *ranks);
size_t ranks_with_events(const struct ranks *ranks);

/* Of sorted ranks: appends those that are expected and absent, as "2, 5-7". Returns how many. */
int ranks_list_missing(const struct ranks *ranks, struct buffer *out);

void ranks_free(struct ranks *ranks);
