/* Questions to a finished summary. */
#include <math.h>

#include "analysis/summary.h"
#include "base/text.h"

struct device_summary *summary_device(const struct summary *summary, int id)
{
    return id >= 0 && (size_t)id < summary->by_id.count ? summary->by_id.at[id] : NULL;
}

const struct job *summary_subject(const struct summary *summary)
{
    FOR_EACH(job, summary->jobs) {
        if (!job->aside)
            return job;
    }
    return summary->jobs.at;
}

int64_t summary_duration(const struct summary *summary)
{
    return summary->start == UNKNOWN ? 0 : summary->end - summary->start - summary->runs.paused;
}

int64_t summary_traced_time(const struct summary *summary)
{
    const struct activity *activity = summary->activity;
    return activity->count
               ? activity->end - activity->start -
                     runs_pauses_within(&summary->runs,
                                        (struct interval){activity->start, activity->end})
               : 0;
}

int64_t summary_origin(const struct summary *summary)
{
    return summary->jobs.at[0].start != UNKNOWN ? summary->jobs.at[0].start
                                                : MAX(summary->start, 0);
}

size_t summary_host_end(const struct summary *summary, size_t from)
{
    size_t end = from;
    while (end < summary->devices.count && text_equal(summary->devices.at[end]->device.host,
                                                      summary->devices.at[from]->device.host))
        end++;
    return end;
}

struct gpu_name summary_gpu_name(const struct summary *summary, const struct device *gpu)
{
    struct gpu_name name;
    char where[sizeof gpu->host + 1] = "";
    bool mixed = false;
    int namesakes = 0, earlier = 0;

    FOR_EACH(each, summary->devices) {
        const struct device *other = &(*each)->device;
        bool namesake = other->kind == gpu->kind && other->vendor == gpu->vendor &&
                        other->index == gpu->index && !*other->host;
        mixed |= other->kind == DEVICE_GPU && other->vendor != gpu->vendor;
        namesakes += namesake;
        earlier += namesake && other->id < gpu->id;
    }
    if (*gpu->host && summary->hosts > 1)
        TEXT_FORMAT(where, "%s:", gpu->host);
    else if (!*gpu->host && namesakes > 1)
        TEXT_FORMAT(where, "#%d:", earlier + 1);
    TEXT_FORMAT(name.text, "%s%s%s%d", where, mixed ? vendor_name(gpu->vendor) : "",
                mixed ? " " : "", gpu->index);
    return name;
}

double summary_mean(const struct device_summary *device, enum metric metric)
{
    return device->stats[metric] ? metric_in_units(metric, stats_mean(device->stats[metric])) : NAN;
}

double summary_min(const struct device_summary *device, enum metric metric)
{
    return device->stats[metric] ? metric_in_units(metric, (double)device->stats[metric]->min)
                                 : NAN;
}

double summary_max(const struct device_summary *device, enum metric metric)
{
    return device->stats[metric] ? metric_in_units(metric, (double)device->stats[metric]->max)
                                 : NAN;
}

double summary_busy_percent(const struct summary *summary, const struct device_summary *gpu)
{
    const struct busy *busy = activity_busy(summary->activity, gpu->device.id);

    if (gpu->device.kind != DEVICE_GPU)
        return NAN;
    return gpu->stats[METRIC_UTIL] || !busy
               ? summary_mean(gpu, METRIC_UTIL)
               : 100 * (double)busy->total / (double)MAX(summary_duration(summary), 1);
}

void summary_play_busy(const struct summary *summary, struct sink *sink)
{
    FOR_EACH(gpu, summary->devices) {
        const struct busy *busy = activity_busy(summary->activity, (*gpu)->device.id);
        if (busy && !(*gpu)->stats[METRIC_UTIL])
            busy_play(busy, (*gpu)->device.id, sink);
    }
}

int64_t summary_gpu_time(const struct summary *summary, const struct device_summary *gpu)
{
    return summary->runs.list.count > 1 && gpu->stats[METRIC_UTIL]
               ? gpu->stats[METRIC_UTIL]->covered
               : summary_duration(summary);
}

bool summary_has_note(const struct summary *summary, const char *code)
{
    FOR_EACH(note, summary->notes) {
        if (text_equal(note->code, code))
            return true;
    }
    return false;
}

const struct job *summary_first_failure(const struct summary *summary)
{
    const struct job *first = NULL;
    int64_t last_attempt = 0;

    FOR_EACH(job, summary->jobs)
        last_attempt = MAX(last_attempt, job->attempt);
    FOR_EACH(job, summary->jobs) {
        if (job->exit_code > 0 && !job->aside && job->attempt == last_attempt &&
            (!first || job->command_end < first->command_end))
            first = job;
    }
    return first;
}
