/* Reads several time logs as one, in the order of their times. */
#pragma once

#include "analysis/stats/time_log.h"

struct time_merge_input {
    struct time_log_reader reader; /* at its next entry, unless it has ended */
    size_t number;                 /* from 0, as it was added; the lower is first at equal times */
    bool has_ended;
};

/* Zero it, add the logs, and then read. */
struct time_merge {
    ARRAY(struct time_merge_input *) inputs; /* by number */
    ARRAY(struct time_merge_input *) heap;
};

void time_merge_add(struct time_merge *merge, const struct time_log *log);

/* The input that has the earliest entry; or NULL at the end. */
static inline const struct time_merge_input *time_merge_first(const struct time_merge *merge)
{
    return merge->heap.count ? merge->heap.at[0] : NULL;
}

/* Moves that input on to its next entry. */
void time_merge_advance(struct time_merge *merge);

void time_merge_free(struct time_merge *merge);
