#include "analysis/diff/diff.h"

struct diff diff_new(const struct compared_job jobs[SIDES])
{
    struct diff diff = {jobs, .mismatches = mismatches_find(jobs), .time = time_change_find(jobs)};
    int64_t before = jobs[BEFORE].summary.step_count, after = jobs[AFTER].summary.step_count;

    diff.scaling = scaling_find(jobs, &diff.time);
    diff.step_counts_differ = before && after && before != after;
    if (!jobs[BEFORE].result || !jobs[AFTER].result)
        return diff;
    diff.results[BEFORE] = jobs[BEFORE].result;
    diff.results[AFTER] = jobs[AFTER].result;
    diff.kernels = row_changes_of_events(diff.results, EVENT_KERNEL);
    diff.operators = row_changes_of_operators(diff.results);
    if (!(before && after) && !diff.scaling.is_known)
        diff.call_growth = row_changes_common_growth(&diff.kernels);
    return diff;
}

void diff_free(struct diff *diff)
{
    free(diff->mismatches.list.at);
    free(diff->time.causes.at);
    free(diff->kernels.list.at);
    free(diff->operators.list.at);
}
