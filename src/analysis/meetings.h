/* Who waited for whom at collectives that synchronise. A rank waits from its own arrival to the
 * last rank's. Only sums are kept of each rank, so memory goes by collectives and not by events. */
#pragma once

#include "analysis/ranks.h"
#include "model/event.h"

enum { MEETINGS_PER_PAGE = 256 };

/* Times count from the first arrival that was seen. */
struct meeting {
    int64_t first_seen;
    int64_t latest;
    double sum;
    int count;
    int last_rank;
};

/* Consecutive meetings, within one page, that a rank came to. */
struct attendance {
    int rank;
    uint16_t first, count;
    struct meeting *page;
    double sum; /* of its arrivals */
};

/* Zero it. */
struct meetings {
    uint32_t run; /* of the present file; each run numbers its collectives from 1 */
    bool overflowed;
    ARRAY(struct meeting *) pages;
    struct map page_places;
    ARRAY(struct attendance) attendances;
    struct map open; /* the latest attendance of each rank and page */
};

void meetings_add(struct meetings *meetings, const struct event *event, int rank);
void meetings_settle(const struct meetings *meetings, struct ranks *ranks);
void meetings_end_file(struct meetings *meetings);
void meetings_free(struct meetings *meetings);
