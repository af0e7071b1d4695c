#include "analysis/utilization_log.h"

struct utilization_log {
    struct sink sink;
    struct spool *spool;
    bool is_wanted;
    ARRAY(struct time_log) devices; /* by id */
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    ((struct utilization_log *)sink)->is_wanted |= fact->kind == FACT_JOB && fact->job.stacks;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct utilization_log *log = (struct utilization_log *)sink;
    int column = log->is_wanted ? samples_column(samples, METRIC_UTIL) : -1;
    int64_t percent = metric_store(METRIC_UTIL, 1);

    if (column < 0)
        return;
    ARRAY_EXTEND(log->devices, samples->device);
    struct time_log *gpu = &log->devices.at[samples->device];
    gpu->spool = log->spool;
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t busy = samples->value[row * samples->width + (size_t)column];
        if (busy >= 0)
            time_log_extend(gpu, samples->time[row], (uint32_t)MAX(100 - busy / percent, 0));
    }
}

struct utilization_log *utilization_log_new(struct spool *spool)
{
    struct utilization_log *log = memory_new(sizeof *log);

    log->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    log->spool = spool;
    return log;
}

struct sink *utilization_log_sink(struct utilization_log *log)
{
    return &log->sink;
}

const struct time_log *utilization_log_of(const struct utilization_log *log, int device)
{
    return (size_t)device < log->devices.count && log->devices.at[device].last > 0
               ? &log->devices.at[device]
               : NULL;
}

void utilization_log_free(struct utilization_log *log)
{
    FOR_EACH(gpu, log->devices)
        time_log_free(gpu);
    free(log->devices.at);
    free(log);
}
