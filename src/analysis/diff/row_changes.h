/* How the events of each name changed between two jobs. Times are in nanoseconds. */
#pragma once

#include "analysis/diff/side.h"

/* The events of one name in one job. It is zeroed if the job has none. */
struct row_figures {
    const struct stats_row *row; /* NULL for an operator, whose row is of its time on the host */
    int64_t count, time;
};

struct row_change {
    const char *name;
    struct row_figures on[SIDES];
    /* The total after minus before, which is exactly from_count plus from_speed. The first is the
     * calls that were added or removed, each at the earlier mean duration; for a new name it is
     * everything. The second is the later calls, times the change in the mean. */
    int64_t time, from_count, from_speed;
};

struct row_changes {
    ARRAY(struct row_change) list; /* the largest first; free(list.at) releases it */
    int64_t totals[SIDES];
    int64_t sharers[SIDES];
};

/* If the jobs differ in how many ranks or GPUs had a table's events, their figures are divided by
 * these numbers, so that one rank is compared with one rank. Otherwise both are 1. */
void row_changes_count_sharers(const struct result *const results[SIDES], int table,
                               int64_t sharers[SIDES]);

/* Compares a table of the results' event statistics. */
struct row_changes row_changes_of_events(const struct result *const results[SIDES], int table);

/* Compares the operators' calls that launched GPU work, by that work's time. There are no rows
 * unless both jobs have such calls. */
struct row_changes row_changes_of_operators(const struct result *const results[SIDES]);

/* If nearly all the same kernels ran more often, or nearly all less often, and at much the same
 * speed, returns the relative change in their calls, weighted by time. Otherwise returns 0. It is
 * the sign of traces that hold different amounts of one workload. */
double row_changes_common_growth(const struct row_changes *kernels);
