#include "analysis/result/result.h"

#include <math.h>
#include <string.h>

#include "analysis/result/driver.h"
#include "base/text.h"
#include "base/units.h"
#include "model/job.h"

/* An array's element, or a zeroed one if the array does not reach that far. */
#define AT_OR_ZERO(array, index) \
    ((size_t)(index) < (array).count ? (array).at[index] : (__typeof__(*(array).at)){0})

const struct device_result *result_device(const struct result *result, int id)
{
    return id >= 0 && (size_t)id < result->telemetry.by_id.count ? result->telemetry.by_id.at[id]
                                                                 : NULL;
}

struct card result_card(const struct result *result, int device)
{
    const struct device_result *gpu = result_device(result, device);

    if (!gpu)
        return (struct card){-1, -1, -1, {0}, 0};
    return card_of(&gpu->device, gpu->has_instances || gpu->device.partitions > 1);
}

const struct job *result_subject(const struct result *result)
{
    FOR_EACH(job, result->telemetry.jobs) {
        if (!job->samples_only)
            return job;
    }
    return result->telemetry.jobs.at;
}

const char *result_job_id(const struct result *result)
{
    const struct job *first = result->telemetry.jobs.at;

    if (result->telemetry.runs.list.count > 1 && *first->batch)
        return first->batch;
    FOR_EACH(job, result->telemetry.jobs) {
        if (!job_is_driver(job))
            return job->id;
    }
    return first->id;
}

/* With no samples, nothing is known of the time between a trace's windows. */
int64_t result_duration(const struct result *result)
{
    const struct telemetry_result *telemetry = &result->telemetry;
    int64_t unseen = result->accounts.paused_time;

    for (size_t i = 0; unseen && i < telemetry->devices.count; i++)
        unseen = telemetry->devices.at[i]->answers.last ? 0 : unseen;
    return telemetry->start == UNKNOWN
               ? 0
               : MAX(telemetry->end - telemetry->start - telemetry->runs.paused - unseen, 0);
}

int64_t result_pauses_within(const struct result *result, struct interval span)
{
    const struct runs *runs = &result->telemetry.runs;
    int64_t reached = runs->list.count ? runs->list.at[0].span.start : 0, paused = 0;

    FOR_EACH(run, runs->list) {
        paused += MAX(MIN(run->span.start, span.end) - MAX(reached, span.start), 0);
        reached = MAX(reached, run->span.end);
    }
    return paused;
}

int64_t result_traced_time(const struct result *result)
{
    struct interval span = {result->events.start, result->events.end};
    int64_t paused = result_pauses_within(result, span) + result->accounts.paused_time;

    return result->events.count ? MAX(span.end - span.start - paused, 0) : 0;
}

int64_t result_origin(const struct result *result)
{
    return result->telemetry.jobs.at[0].start != UNKNOWN ? result->telemetry.jobs.at[0].start
                                                         : MAX(result->telemetry.start, 0);
}

int64_t result_selected_until(const struct result *result)
{
    int64_t until = result->telemetry.jobs.at[0].selected_until;
    return until ? until : TIME_MAX;
}

size_t result_host_end(const struct result *result, size_t from)
{
    size_t end = from;
    while (end < result->telemetry.devices.count &&
           text_equal(result->telemetry.devices.at[end]->device.host,
                      result->telemetry.devices.at[from]->device.host))
        end++;
    return end;
}

struct gpu_name result_gpu_name(const struct result *result, const struct device *gpu)
{
    const struct device_result *known = result_device(result, gpu->id);
    bool mixed = result->telemetry.gpu_vendors & ~(1U << gpu->vendor);
    char where[sizeof gpu->host + 1] = "";
    struct gpu_name name;

    if (*gpu->host && result->telemetry.hosts > 1)
        TEXT_FORMAT(where, "%s:", gpu->host);
    else if (known && known->duplicate_number)
        TEXT_FORMAT(where, "#%d:", known->duplicate_number);
    TEXT_FORMAT(name.text, "%s%s%s%d", where, mixed ? vendor_name(gpu->vendor) : "",
                mixed ? " " : "", gpu->index);
    return name;
}

double device_result_mean(const struct device_result *device, enum metric metric)
{
    return device->stats[metric] ? metric_in_units(metric, series_stats_mean(device->stats[metric]))
                                 : NAN;
}

double device_result_min(const struct device_result *device, enum metric metric)
{
    return device->stats[metric] ? metric_in_units(metric, (double)device->stats[metric]->min)
                                 : NAN;
}

double device_result_max(const struct device_result *device, enum metric metric)
{
    return device->stats[metric] ? metric_in_units(metric, (double)device->stats[metric]->max)
                                 : NAN;
}

bool device_result_shows_job(const struct device_result *gpu)
{
    return gpu->in_job && (gpu->whole_host || gpu->used || gpu->owner_unknown || !gpu->shared);
}

double result_busy_percent(const struct result *result, const struct device_result *gpu)
{
    const struct busy *busy = result_busy(result, gpu->device.id);

    if (gpu->device.kind != DEVICE_GPU)
        return NAN;
    return gpu->stats[METRIC_UTIL] || !busy
               ? device_result_mean(gpu, METRIC_UTIL)
               : 100 * (double)busy->total / (double)MAX(result_duration(result), 1);
}

int64_t result_gpu_time(const struct result *result, const struct device_result *gpu)
{
    return result->telemetry.runs.list.count > 1 && gpu->stats[METRIC_UTIL]
               ? gpu->stats[METRIC_UTIL]->covered
               : result_duration(result);
}

bool result_has_note(const struct result *result, const char *code)
{
    FOR_EACH(note, result->notes) {
        if (text_equal(note->code, code))
            return true;
    }
    return false;
}

bool result_is_in_last_attempt(const struct result *result, int source)
{
    FOR_EACH(file, result->telemetry.jobs) {
        if (file->attempt > result->telemetry.jobs.at[source].attempt)
            return false;
    }
    return true;
}

struct failure result_failure(const struct result *result)
{
    return failure_find(&result->telemetry, result->is_live);
}

const struct job *result_first_failure(const struct result *result)
{
    struct failure failure = result_failure(result);
    return failure_has_culprit(&failure) ? failure.first : NULL;
}

bool result_note_is_of_missing_ranks(const char *code)
{
    return text_equal(code, "ranks-missing") || text_equal(code, "ranks-out-of-reach");
}

bool result_lacks_ranks(const struct result *result)
{
    FOR_EACH(note, result->notes) {
        if (result_note_is_of_missing_ranks(note->code))
            return true;
    }
    return false;
}

bool result_trace_is_partial(const struct result *result)
{
    return result_has_note(result, NOTE_WORK_MISSING) ||
           result_has_note(result, "cupti-gave-way") ||
           result_has_note(result, "cupti-displaced") || result_has_note(result, "cupti-taken") ||
           result_has_note(result, "cupti-failed");
}

struct thread_key result_thread_key(int rank, int pid, int thread)
{
    struct thread_key key;

    TEXT_FORMAT(key.text, "%d %d %d", rank, pid, thread);
    return key;
}

const char *result_thread_name(const struct result *result, const struct event *event)
{
    uint32_t number = names_find(&result->telemetry.thread_keys,
                                 result_thread_key(event->rank, event->pid, event->track).text);

    return number == NAME_ABSENT || event_is_on_gpu(event) || event->track == -1
               ? NULL
               : result->telemetry.threads.at[number].name;
}

/* The id under which the passes over events know a device, or -1. */
static int traced_id(const struct result *result, int device)
{
    const struct device_result *known = result_device(result, device);
    return known ? known->traced_id : -1;
}

const struct busy *result_busy(const struct result *result, int device)
{
    int id = traced_id(result, device);
    return AT_OR_ZERO(result->gpu_times.by_device, id).count ? &result->gpu_times.by_device.at[id]
                                                             : NULL;
}

const struct gpu_account *result_account(const struct result *result, int device)
{
    size_t id = (size_t)traced_id(result, device);
    return result_busy(result, device) && id < result->accounts.by_device.count
               ? &result->accounts.by_device.at[id]
               : NULL;
}

const struct time_log *result_cause_log(const struct result *result, int device)
{
    const struct cause_logs *logs = &result->accounts.cause_logs;
    int id = traced_id(result, device);

    return AT_OR_ZERO(logs->by_device, id).spool ? &logs->by_device.at[id] : NULL;
}

size_t result_traced_gpus(const struct result *result)
{
    size_t count = 0;

    FOR_EACH(gpu, result->telemetry.devices)
        count += result_account(result, (*gpu)->device.id) != NULL;
    return count;
}

bool result_is_by_step(const struct result *result)
{
    int64_t judged = result->accounts.judged_time;

    return result->steps.steady_count > 0 &&
           llabs(result->steps.steady_time - judged) <= judged / 10;
}

int64_t result_typical_step(const struct result *result)
{
    int64_t mean = result->steps.steady_time / result->steps.steady_count;

    return llabs(mean - result->steps.median) > mean / 10 ? mean : result->steps.median;
}

double result_share_of_judged(const struct result *result, int64_t duration)
{
    int64_t judged = result->accounts.judged_time;
    return (double)duration / (double)MAX(judged ? judged : result_traced_time(result), 1);
}

bool result_lacks_work(const struct result *result)
{
    return result_trace_is_partial(result) ||
           result->telemetry.lost.events > result->events.count / 100;
}

const struct places *result_sampled_idle(const struct result *result)
{
    const struct sampled_host *host = &result->accounts.sampled;
    const struct places *places = driver_seconds_alone(result) > 0            ? &host->driver
                                  : host->idle_time >= host->time_before_work ? &host->idle
                                                                              : &host->before_work;

    return places->count > 0 && places->untraced_share < 0.5 ? places : NULL;
}

bool result_queues_back_to_back(const struct result *result)
{
    FOR_EACH(gpu, result->accounts.by_device) {
        if (account_share(&gpu->judged, CAUSE_QUEUED) > 0.01 &&
            !gpu_account_queues_back_to_back(gpu))
            return false;
    }
    return true;
}

bool result_is_behind_earlier_work(const struct result *result)
{
    int64_t behind = 0;

    FOR_EACH(gpu, result->accounts.by_device)
        add_saturating(&behind, gpu->gaps.behind_earlier_work);
    return behind > result->accounts.judged.time[CAUSE_UNRECORDED] / 2;
}

bool result_worked_on(const struct result *result, int pid, int device)
{
    return map_find(&result->gpu_times.workers, map_key(pid, traced_id(result, device))) != NULL;
}

void busy_add_pause(const struct busy *busy, struct interval pause)
{
    struct busy_curve *curve = busy->curve;
    int64_t end = MIN(pause.end, busy->last);

    for (int64_t at = MAX(pause.start, busy->first), next; at < end; at = next) {
        next = MIN(((at >> curve->shift) + 1) << curve->shift, end);
        curve->paused[(at >> curve->shift) - curve->first] += next - at;
    }
}

static void replay_curve(const struct busy *busy, int device, struct sink *sink)
{
    const struct busy_curve *curve = busy->curve;
    int64_t times[BUSY_BINS], values[BUSY_BINS];
    struct samples samples = {device, true, 1, {METRIC_UTIL}, 0, times, values};

    for (int64_t bin = curve->first; bin <= busy->last >> curve->shift; bin++, samples.rows++) {
        int64_t from = MAX(bin << curve->shift, busy->first),
                until = MIN((bin + 1) << curve->shift, busy->last);
        int64_t paused = curve->paused[bin - curve->first], traced = until - from - paused;
        double share = (double)curve->covered[bin - curve->first] / (double)MAX(traced, 1);
        times[samples.rows] = from + (until - from) / 2;
        values[samples.rows] =
            paused && traced <= 0 ? UNKNOWN : metric_store(METRIC_UTIL, 100 * MIN(share, 1));
    }
    sink_samples(sink, &samples);
}

void result_replay_busy(const struct result *result, struct sink *sink)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        const struct busy *busy = result_busy(result, (*gpu)->device.id);
        if (busy && !(*gpu)->stats[METRIC_UTIL])
            replay_curve(busy, (*gpu)->device.id, sink);
    }
}

const struct sensor_model *result_sensor_model(const struct result *result, int device)
{
    return AT_OR_ZERO(result->attribution.sensors, device).window
               ? &result->attribution.sensors.at[device]
               : NULL;
}

double result_fitted_idle_watts(const struct result *result, int device)
{
    double watts = AT_OR_ZERO(result->attribution.idle_watts, device);
    return watts > 0 ? watts : NAN;
}

double result_time_named(const struct result *result, int table, const char *text)
{
    double time = 0;

    FOR_EACH(row, result->events.tables[table].rows) {
        if (strstr((*row)->name, text))
            time += (double)MAX((*row)->time.total, 1);
    }
    return time;
}

const struct stats_row *result_uneven_kernel(const struct result *result)
{
    const struct stats_row *most = NULL;
    int64_t difference = result_traced_time(result) / 50;

    FOR_EACH(row, result->events.tables[EVENT_KERNEL].rows) {
        const struct rank_spread *spread = &(*row)->spread;
        if (spread->ranks > 1 && spread->max - spread->min > difference &&
            communication_of_kernel((*row)->name) == COMMUNICATION_NONE) {
            most = *row;
            difference = spread->max - spread->min;
        }
    }
    return most;
}

struct range_work result_range_work(const struct result *result, const struct stats_row *row)
{
    return AT_OR_ZERO(result->range_works.by_name, row->number);
}

struct row_energy result_row_energy(const struct result *result, const struct stats_row *row)
{
    return AT_OR_ZERO(result->attribution.by_name, row->number);
}

double result_row_joules(const struct result *result, const struct stats_row *row)
{
    struct row_energy energy = result_row_energy(result, row);
    return energy.basis >= BASIS_FITTED ? energy.joules : NAN;
}

double result_wall_joules(const struct result *result, const struct stats_row *row)
{
    return row->number < result->wall_energy.by_name.count
               ? result->wall_energy.by_name.at[row->number]
               : NAN;
}

double result_step_joules(const struct result *result, const struct step *step)
{
    size_t index = (size_t)(step->number - result->steps.list.at[0].number);

    return index < result->wall_energy.by_step.count ? result->wall_energy.by_step.at[index]
                                                     : account_joules(&step->account);
}

const char *energy_part_kind_name(enum energy_part_kind kind)
{
    return (const char *[]){"row", "group", "idle", "unresolved", "remainder"}[kind];
}

double energy_at_rate(double joules, double per_kilowatt_hour)
{
    return joules / (1000 * JOULES_PER_WATT_HOUR) * per_kilowatt_hour;
}
