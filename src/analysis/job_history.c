#include "analysis/job_history.h"

#include "analysis/trends/trend_log.h"

struct job_history *job_history_new(void)
{
    static struct sink nowhere;
    struct job_history *history = memory_new(sizeof *history);

    history->trends = trend_log_new();
    history->tee = sink_tee(trend_log_sink(history->trends), &nowhere);
    return history;
}

void job_history_free(struct job_history *history)
{
    if (!history)
        return;
    trend_log_free(history->trends);
    free(history);
}
