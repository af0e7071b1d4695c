/* The pass that ends in result->trends. It only reads the trend log, which a live view goes on
 * filling. */
#include "analysis/job_history.h"
#include "analysis/pass.h"
#include "analysis/trends/incidents.h"
#include "analysis/trends/silence.h"

#define MISSED_PERIODS 3 /* after which a live view takes a periodic stall to be over */

/* A trace's account has the time of the dips within it already. */
static bool is_mostly_traced(const struct result *result, const struct periodic_stall *periodic)
{
    struct interval when = periodic->lost.when;

    return result_busy(result, periodic->device) &&
           MIN(when.end, result->events.end) - MAX(when.start, result->events.start) >
               (when.end - when.start) / 2;
}

static bool is_over(const struct trend_log *log, const struct periodic_stall *periodic)
{
    return clock_seconds(log->newest - periodic->lost.when.end) > MISSED_PERIODS * periodic->period;
}

static void add_gpu(const struct device_result *device, const struct gpu_trend *gpu,
                    struct incident_finder *incidents, struct trends *out)
{
    const struct result *result = incidents->result;
    struct periodic_stall periodic = gpu_job_periodic_stall(&gpu->job);
    struct memory_growth growth = leak_finder_find(&gpu->leak, result->is_live);

    incidents_add_gpu(incidents, device, &periodic);
    if (!result->is_live && gpu->periodic.lost.seconds > periodic.lost.seconds)
        periodic = gpu->periodic;
    periodic.device = growth.device = device->device.id;
    if (periodic.dips > 0 && !is_mostly_traced(result, &periodic) &&
        !(result->is_live && is_over(incidents->log, &periodic)))
        ARRAY_PUSH(out->periodic, periodic);
    if (growth.rate == 0)
        return;
    growth.from = gpu_trend_size(gpu, growth.from.amount);
    growth.to = gpu_trend_size(gpu, growth.to.amount);
    growth.capacity = gpu_trend_size(gpu, growth.capacity.amount);
    growth.rate = gpu_trend_size(gpu, growth.rate).amount;
    ARRAY_PUSH(out->growths, growth);
}

/* The processes of a host's ranks together use up what the host has free. */
static void share_host_memory(const struct result *result, const struct trend_log *log,
                              struct memory_growth *growths, size_t count)
{
    double rate = 0;

    for (size_t i = 0; i < count; i++)
        rate += growths[i].rate;
    for (size_t i = 0; i < count; i++) {
        const int64_t *id = map_find(&log->hosts, log->devices.at[growths[i].device].host);
        const struct device_result *host = id ? result_device(result, (int)*id) : NULL;
        double used = host ? device_result_max(host, METRIC_RAM_USED) : NAN;
        double room = growths[i].capacity.amount - fmax(used, growths[i].to.amount);
        growths[i].seconds_left = (room < 0 ? 0 : room) / rate;
    }
}

/* A host's memory is the job's concern only where the job's own processes are not known. */
static void add_ram(const struct result *result, const struct trend_log *log, size_t from,
                    size_t to, struct trends *out)
{
    size_t first = out->growths.count;
    bool has_job = false;

    for (size_t i = from; i < to; i++)
        has_job |= result->telemetry.devices.at[i]->device.kind == DEVICE_JOB;
    for (size_t i = from; i < to; i++) {
        const struct device_result *device = result->telemetry.devices.at[i];
        int id = device->device.id;
        if (device->device.kind != (has_job ? DEVICE_JOB : DEVICE_HOST) ||
            result->telemetry.jobs.at[device->source].samples_only ||
            (size_t)id >= log->devices.count || !log->devices.at[id].ram)
            continue;
        struct memory_growth growth = leak_finder_find(log->devices.at[id].ram, result->is_live);
        growth.device = id;
        if (growth.rate > 0)
            ARRAY_PUSH(out->growths, growth);
    }
    if (has_job && out->growths.count > first)
        share_host_memory(result, log, out->growths.at + first, out->growths.count - first);
}

static int compare_periods(const void *a, const void *b)
{
    const struct periodic_stall *x = a, *y = b;
    return x->period != y->period ? (x->period > y->period ? 1 : -1) : x->device - y->device;
}

static int compare_soonest_first(const void *a, const void *b)
{
    const struct memory_growth *x = a, *y = b;
    double left_x = fmin(x->seconds_left, INFINITY), left_y = fmin(y->seconds_left, INFINITY);

    return left_x != left_y ? (left_x > left_y ? 1 : -1) : x->device - y->device;
}

static void add_downtime(struct trends *out, int device, struct downtime lost)
{
    ARRAY_EXTEND(out->downtimes, device);
    ARRAY_PUSH(out->downtimes.at[device], lost);
}

static void sort_and_index(struct trends *out)
{
    if (out->periodic.count > 0)
        qsort(out->periodic.at, out->periodic.count, sizeof *out->periodic.at, compare_periods);
    if (out->growths.count > 0)
        qsort(out->growths.at, out->growths.count, sizeof *out->growths.at, compare_soonest_first);
    FOR_EACH(periodic, out->periodic)
        add_downtime(out, periodic->device, periodic->lost);
    FOR_EACH(incident, out->incidents) {
        FOR_EACH(stall, incident->stalls)
            add_downtime(out, stall->device, stall->lost);
    }
}

static void finish(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    const struct trend_log *log = context->history->trends;
    struct incident_finder incidents = {.result = result, .log = log};
    struct trends *out = &result->trends;

    (void)total, (void)notes;
    FOR_EACH(device, result->telemetry.devices) {
        const struct gpu_trend *gpu = trend_log_gpu(log, (*device)->device.id);
        if (gpu && device_result_shows_job(*device))
            add_gpu(*device, gpu, &incidents, out);
    }
    incidents_finish(&incidents, out);
    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        to = result_host_end(result, from);
        add_ram(result, log, from, to, out);
    }
    silence_find(result, log, out);
    sort_and_index(out);
}

const struct pass trends_pass = {.finish = finish};
