#include "analysis/job_history.h"

#include "analysis/hangs/file_progress.h"
#include "analysis/trends/trend_log.h"

/* A recording that has only just been created says nothing of its job yet. */
static bool may_trace_ranks(const struct job *job)
{
    return strstr(job->traced, "mpi") || strstr(job->traced, "nvtx") || !*job->format;
}

static struct file_progress *add_file(struct job_history *history, size_t number,
                                      const struct job *job, int64_t run)
{
    ARRAY_EXTEND(history->files, number);
    struct file_progress **file = &history->files.at[number];

    if (!*file && may_trace_ranks(job))
        *file = file_progress_new(job, run);
    return *file;
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct job_history *history = (struct job_history *)sink;

    sink_fact(trend_log_sink(history->trends), fact);
    if (fact->kind == FACT_JOB && !history->is_live)
        history->current = add_file(history, (size_t)fact->job.source, &fact->job, fact->job.run);
    if (history->current)
        sink_fact(&history->current->sink, fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct job_history *history = (struct job_history *)sink;

    sink_samples(trend_log_sink(history->trends), samples);
    if (history->current)
        sink_samples(&history->current->sink, samples);
}

static void flush(struct sink *sink)
{
    sink_flush(trend_log_sink(((struct job_history *)sink)->trends));
}

struct job_history *job_history_new(bool is_live)
{
    struct job_history *history = memory_new(sizeof *history);

    history->sink = (struct sink){.fact = take_fact, .samples = take_samples, .flush = flush};
    history->trends = trend_log_new();
    history->is_live = is_live;
    return history;
}

struct sink *job_history_follow(struct job_history *history, const struct job *job, int run)
{
    struct file_progress *file = add_file(history, history->files.count, job, run);
    return file ? &file->sink : NULL;
}

struct sink *job_history_read_events(struct job_history *history, int file)
{
    if ((size_t)file >= history->files.count || !history->files.at[file])
        return NULL;
    file_progress_restart(history->files.at[file]);
    return &history->files.at[file]->sink;
}

void job_history_free(struct job_history *history)
{
    if (!history)
        return;
    FOR_EACH(file, history->files) {
        if (*file)
            file_progress_free(*file);
    }
    free((void *)history->files.at);
    trend_log_free(history->trends);
    free(history);
}
