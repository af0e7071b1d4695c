#include "analysis/trends/trend_log.h"

#include "base/text.h"

static void take_job(struct trend_log *log, const struct job *job)
{
    log->file.source = (size_t)job->source;
    log->file.run = job->run;
    log->file.interval = job->interval;
    ARRAY_EXTEND(log->files, log->file.source);
}

static void take_device(struct trend_log *log, const struct device *device)
{
    ARRAY_EXTEND(log->devices, device->id);
    struct device_trend *trend = &log->devices.at[device->id];

    if (device->kind == DEVICE_GPU && !trend->gpu)
        trend->gpu = gpu_trend_new();
    if (trend->gpu && (!trend->gpu->has_utilization || trend->source != log->file.source)) {
        trend->gpu->gaps = gap_detector_new(log->file.interval, METRIC_UTIL);
        trend->gpu->is_in_new_run |= trend->run != log->file.run;
    }
    if ((device->kind == DEVICE_HOST || device->kind == DEVICE_JOB) && !trend->ram) {
        trend->ram = memory_new(sizeof *trend->ram);
        trend->ram->kind = device->kind == DEVICE_HOST ? MEMORY_OF_HOST : MEMORY_OF_JOB;
    }
    trend->source = log->file.source;
    trend->run = log->file.run;
    trend->host = text_hash(0, device->host) >> 1;
    if (device->kind == DEVICE_HOST)
        *map_get_or_add(&log->hosts, trend->host) = device->id;
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct trend_log *log = (struct trend_log *)sink;

    if (fact->kind == FACT_JOB) {
        take_job(log, &fact->job);
    } else if (fact->kind == FACT_DEVICE) {
        take_device(log, &fact->device);
    } else if (fact->kind == FACT_END) {
        log->files.at[log->file.source].is_closed = true;
    }
}

static void mark_present(const struct trend_log *log, struct presence *presence,
                         struct interval span)
{
    presence->span = presence->span.end ? (struct interval){MIN(presence->span.start, span.start),
                                                            MAX(presence->span.end, span.end)}
                                        : span;
    presence->newest_then = log->newest;
}

/* A job's processes have room for no more than their host has. */
static void take_ram(const struct trend_log *log, const struct device_trend *trend,
                     const struct samples *samples)
{
    bool is_job = trend->ram->kind == MEMORY_OF_JOB;
    int used = samples_column(samples, is_job ? METRIC_JOB_RAM : METRIC_RAM_USED),
        total = samples_column(samples, METRIC_RAM_TOTAL);
    const int64_t *host = is_job ? map_find(&log->hosts, trend->host) : NULL;

    if (host)
        trend->ram->capacity = log->devices.at[*host].ram->capacity;
    for (size_t i = 0; i < samples->rows; i++) {
        const int64_t *row = samples->value + i * samples->width;
        if (total >= 0 && row[total] != UNKNOWN)
            trend->ram->capacity = (double)row[total];
        if (used >= 0 && row[used] != UNKNOWN)
            leak_finder_take(trend->ram, samples->time[i], (double)row[used]);
    }
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct trend_log *log = (struct trend_log *)sink;
    struct device_trend *trend = &log->devices.at[samples->device];
    struct interval span = {samples->time[0], samples->time[samples->rows - 1]};

    log->newest = MAX(log->newest, span.end);
    mark_present(log, &trend->presence, span);
    mark_present(log, &log->files.at[trend->source].presence, span);
    if (trend->gpu)
        gpu_trend_take(trend->gpu, samples);
    else if (trend->ram)
        take_ram(log, trend, samples);
}

struct trend_log *trend_log_new(void)
{
    struct trend_log *log = memory_new(sizeof *log);

    log->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    take_job(log, &(struct job){.interval = UNKNOWN});
    return log;
}

struct sink *trend_log_sink(struct trend_log *log)
{
    return &log->sink;
}

void trend_log_free(struct trend_log *log)
{
    FOR_EACH(trend, log->devices) {
        gpu_trend_free(trend->gpu);
        if (trend->ram)
            leak_finder_free(trend->ram);
        free(trend->ram);
    }
    free(log->devices.at);
    free(log->files.at);
    map_free(&log->hosts);
    free(log);
}
