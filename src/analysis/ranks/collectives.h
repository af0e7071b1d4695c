/* Finds who waited for whom at collectives that synchronize. A rank waits from its own arrival
 * until the last rank's. Only sums of each rank's arrivals are kept, so memory grows with the
 * number of collectives and not with the number of events.
 *
 * At a persistent collective a rank arrives by starting it, but waits only in the call that
 * completes it. Each such call is kept. */
#pragma once

#include "analysis/ranks/mpi_record.h"
#include "analysis/ranks/rank_table.h"

enum { COLLECTIVES_PER_PAGE = 256 };

/* The ranks' arrivals at one collective. `latest` and `sum` are in nanoseconds after `first_seen`,
 * the first arrival that was added. */
struct collective {
    int64_t first_seen;
    int64_t latest;
    double sum;
    int count;
    int last_rank;
    int32_t operation, communicator;
};

/* One rank's arrivals at consecutive collectives of one page. */
struct rank_arrivals {
    int rank;
    uint16_t first, count;
    struct collective *page;
    double sum; /* of the arrival times */
};

/* A call that completed a persistent collective. */
struct completion {
    int64_t start, end;
    const struct collective *collective;
    int rank;
};

/* Zero it. */
struct collectives {
    bool overflowed;                  /* there were too many to keep */
    ARRAY(struct collective *) pages; /* each of consecutive collectives of one communicator */
    struct map pages_by_key;
    ARRAY(struct rank_arrivals) arrivals;
    struct map latest_arrivals; /* by rank and page */
    ARRAY(struct completion) completions;
};

/* Takes `rank`'s arrival at a collective. Each `run` of a job numbers its collectives from 1. */
void collectives_add(struct collectives *collectives, const struct mpi_record *record, int rank,
                     uint32_t run);

/* Says that the ranks seen so far have no more records, which frees some memory. */
void collectives_end_ranks(struct collectives *collectives);

/* Adds to each rank's `collective_wait` and `caused_wait`. */
void collectives_add_waits(const struct collectives *collectives, struct rank_table *ranks);

/* Adds the same waits to `ranks->collective_waits`. */
void collectives_list_waits(const struct collectives *collectives, struct ranks *ranks);

void collectives_free(struct collectives *collectives);
