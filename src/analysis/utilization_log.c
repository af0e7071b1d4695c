#include "analysis/utilization_log.h"

#include "analysis/stats/gap_detector.h"

struct device_log {
    struct time_log log;
    enum metric metric;
    struct gap_detector detector;
};

struct utilization_log {
    struct sink sink;
    struct spool *spool;
    int64_t interval;                 /* of the file that is being read */
    ARRAY(struct device_log) devices; /* by id */
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct utilization_log *log = (struct utilization_log *)sink;

    if (fact->kind == FACT_JOB)
        log->interval = fact->job.interval;
    if (fact->kind != FACT_DEVICE)
        return;
    ARRAY_EXTEND(log->devices, fact->device.id);
    struct device_log *device = &log->devices.at[fact->device.id];
    device->log.spool = log->spool;
    device->metric = fact->device.kind == DEVICE_JOB ? METRIC_JOB_CPU : METRIC_UTIL;
    device->detector = gap_detector_new(log->interval, device->metric);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct device_log *device = &((struct utilization_log *)sink)->devices.at[samples->device];
    int column = samples_column(samples, device->metric);
    int64_t one_percent = metric_store(device->metric, device->metric == METRIC_UTIL ? 1 : 0.01);

    for (size_t row = 0; column >= 0 && row < samples->rows; row++) {
        int64_t value = samples->value[row * samples->width + (size_t)column],
                time = samples->time[row];
        if (value < 0)
            continue;
        int64_t percent = MIN(value / one_percent, INT32_MAX);
        bool is_known =
            device->log.last && !gap_detector_is_gap(&device->detector, time - device->log.last);
        time_log_extend(&device->log, time,
                        !is_known ? TIME_LOG_UNKNOWN
                                  : (uint32_t)(device->metric == METRIC_UTIL ? MAX(100 - percent, 0)
                                                                             : percent));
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
    return (size_t)device < log->devices.count && log->devices.at[device].log.last > 0
               ? &log->devices.at[device].log
               : NULL;
}

void utilization_log_free(struct utilization_log *log)
{
    FOR_EACH(device, log->devices)
        time_log_free(&device->log);
    free(log->devices.at);
    free(log);
}
