/* What changed between two jobs. */
#pragma once

#include "analysis/diff/mismatches.h"
#include "analysis/diff/row_changes.h"
#include "analysis/diff/scaling.h"

/* It points into the jobs. */
struct diff {
    const struct compared_job *jobs;
    const struct result *results[SIDES]; /* both are NULL if either job is a saved analysis */
    struct mismatches mismatches;
    struct time_change time;
    struct scaling scaling;
    struct row_changes kernels, operators;

    /* Signs that the traces hold different amounts of work, so that totals tell nothing of speed.
     * The second, from row_changes_common_growth(), is 0 if both jobs have steps to count. */
    bool step_counts_differ;
    double call_growth;
};

struct diff diff_new(const struct compared_job jobs[SIDES]);
void diff_free(struct diff *diff);

/* Whether both jobs' events are at hand. */
static inline bool diff_has_traces(const struct diff *diff)
{
    return diff->results[BEFORE] && side_is_traced(&diff->jobs[BEFORE]) &&
           side_is_traced(&diff->jobs[AFTER]);
}

static inline bool diff_work_differs(const struct diff *diff)
{
    return diff->step_counts_differ || diff->call_growth != 0;
}
