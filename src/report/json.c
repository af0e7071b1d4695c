#include "report/json.h"

#include <math.h>

#include "base/units.h"
#include "model/device.h"
#include "report/energy_table.h"
#include "report/event_list.h"
#include "report/json_tables.h"
#include "report/process_table.h"

enum { SCHEMA = 1 };

static void put_metrics(json_object *parent, const struct device_summary *device)
{
    json_object *metrics = put(parent, "metrics", json_object_new_object());

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct stats *stats = device->stats[metric];
        if (!stats)
            continue;
        json_object *entry = put(metrics, metric_table[metric].name, json_object_new_object());
        if (metric_table[metric].kind == KIND_FLAGS)
            put_count(entry, "seen", (int64_t)stats->bits);
        else
            put_number(entry, "mean", summary_mean(device, metric));
        put_number(entry, "min", summary_min(device, metric));
        put_number(entry, "max", summary_max(device, metric));
    }
}

static void put_energy(json_object *parent, const struct energy *energy)
{
    put_number(parent, "energy_j", energy->joules);
    if (energy->source == ENERGY_UNKNOWN)
        return;
    json_object *detail = put(parent, "energy", json_object_new_object());
    put_text(detail, "source", energy->source == ENERGY_COUNTER ? "counter" : "integrated");
    put_number(detail, "wh", energy->joules / JOULES_PER_WATT_HOUR);
    put_number(detail, "counter_j", energy->counter_joules);
    put_number(detail, "integrated_j", energy->integrated_joules);
    put_count(detail, "counter_resets", energy->counter_resets);
    put_seconds(detail, "covered_s", energy->covered);
    put_seconds(detail, "gaps_s", energy->uncovered);
    put_number(detail, "idle_w", energy->idle_watts);
    put_number(detail, "above_idle_j", energy->above_idle_joules);
    put_number(detail, "command_j", energy->command_joules);
    put_seconds(detail, "reading_interval_s", energy->reading_interval);
    put_seconds(detail, "update_period_s", energy->update_period);
}

static json_object *put_device(json_object *list, const struct device_summary *summary)
{
    const struct device *device = &summary->device;
    json_object *entry = put(list, NULL, json_object_new_object());

    put_text(entry, "host", device->host);
    put_count(entry, "index", device->index);
    put_text(entry, "uuid", device->uuid);
    put_text(entry, "pci", device->pci);
    put_text(entry, "name", device->name);
    put_text(entry, "vendor", vendor_name(device->vendor));
    put_text(entry, "serial", device->serial);
    put_text(entry, "vbios", device->vbios);
    put_text(entry, "driver", device->driver);
    put_count(entry, "instance", device->instance);
    put_count(entry, "samples", summary->ticks);
    put_energy(entry, &summary->energy);
    put_metrics(entry, summary);
    return entry;
}

static void put_processes(json_object *parent, const struct device_summary *gpu)
{
    json_object *list = put(parent, "processes", json_object_new_array());

    FOR_EACH(process, gpu->processes) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_count(entry, "pid", process->pid);
        put_text(entry, "name", process->name);
        put_count(entry, "uid", process->uid);
        if (!gpu->unconditional)
            put_text(entry, "owner", owner_name(process->owner));
        put_count(entry, "peak_memory_bytes", process->memory);
        put_text(entry, "cpus", process->cpus);
        put_text(entry, "command", process->command);
        put_text(entry, "part", process->part);
        if (process->local && process->uid >= 0)
            put_text(entry, "user", process_user(process).text);
        if (process->foreign)
            put_flag(entry, "other_namespace", true);
    }
}

static void put_busy(json_object *parent, const struct busy *busy)
{
    if (!busy)
        return;
    put_count(parent, "busy_ns", busy->total);
    put_count(parent, "compute_ns", busy->exposed[WORK_COMPUTE]);
    put_count(parent, "exposed_communication_ns", busy->exposed[WORK_COMMUNICATION]);
    put_count(parent, "exposed_copy_ns", busy->exposed[WORK_COPY]);
}

static void put_gpu(json_object *list, const struct summary *summary,
                    const struct device_summary *gpu)
{
    json_object *entry = put_device(list, gpu);
    json_object *instances = put(entry, "mig", json_object_new_array());

    put_flag(entry, "in_job", gpu->in_job);
    if (gpu->response.clear) {
        json_object *sensor = put(entry, "power_sensor", json_object_new_object());
        put_seconds(sensor, gpu->response.fades ? "time_constant_s" : "window_s",
                    gpu->response.window);
        put_seconds(sensor, "lag_s", gpu->response.lag);
    }
    put_busy(entry, activity_busy(summary->activity, gpu->device.id));
    if (!gpu->unconditional && (gpu->shared || !gpu->untold))
        put_flag(entry, "shared", gpu->in_job && gpu->shared);
    put_processes(entry, gpu);
    FOR_EACH(other, summary->devices) {
        if ((*other)->device.kind == DEVICE_MIG && (*other)->device.parent == gpu->device.id)
            put_device(instances, *other);
    }
}

static void put_meter(json_object *list, const struct device_summary *meter)
{
    json_object *entry = put_device(list, meter);

    put_text(entry, "kind", device_kind_name(meter->device.kind));
    put_text(entry, "scope", "host");
}

static void put_devices(json_object *root, const struct summary *summary)
{
    json_object *gpus = put(root, "gpus", json_object_new_array());
    json_object *hosts = put(root, "hosts", json_object_new_array());
    json_object *meters = put(root, "meters", json_object_new_array());
    json_object *cores = NULL;

    FOR_EACH(slot, summary->devices) {
        const struct device *device = &(*slot)->device;
        if (device->kind == DEVICE_GPU)
            put_gpu(gpus, summary, *slot);
        else if (device->kind == DEVICE_HOST)
            cores = put(put_device(hosts, *slot), "cores", json_object_new_array());
        else if (device->kind == DEVICE_CORE && cores)
            put_device(cores, *slot);
        else if (device_is_meter(device))
            put_meter(meters, *slot);
    }
}

static void put_rank(json_object *list, const struct summary *summary,
                     const struct rank_summary *rank, const struct job *first_failure)
{
    const struct job *job = &summary->jobs.at[rank->source];
    json_object *entry = put(list, NULL, json_object_new_object());

    put_count(entry, "rank", rank->rank);
    put_text(entry, "host", job->host);
    put_count(entry, "pid", rank->pid);
    if (rank->has_own_file) {
        put_count(entry, "exit_code", job->exit_code);
        if (job == first_failure)
            put_flag(entry, "failed_first", true);
        put_text(entry, "command", job->command);
        put_seconds(entry, "cpu_s", job->cpu_time);
        FOR_EACH(slot, summary->devices) {
            if ((*slot)->device.kind == DEVICE_JOB && (*slot)->source == rank->source)
                put_metrics(entry, *slot);
        }
    }
    if (rank->gpu_time)
        put_count(entry, "gpu_ns", rank->gpu_time);
    if (!rank->mpi_time)
        return;
    put_count(entry, "mpi_ns", rank->mpi_time);
    put_count(entry, "messages_sent", rank->messages);
    put_count(entry, "bytes_sent", rank->message_bytes);
    put_count(entry, "late_sender_wait_ns", rank->sender_wait);
    put_count(entry, "collective_wait_ns", rank->collective_wait);
    put_count(entry, "caused_wait_ns", rank->caused_wait);
}

static void put_ranks(json_object *root, const struct summary *summary)
{
    json_object *ranks = put(root, "ranks", json_object_new_array());
    const struct job *first_failure = summary_first_failure(summary);

    FOR_EACH(rank, summary->activity->ranks.list) {
        if (rank->has_own_file || rank->has_events)
            put_rank(ranks, summary, rank, first_failure);
    }
}

static void put_totals(json_object *root, const struct summary *summary, struct tariff tariff)
{
    const struct energy_totals *totals = &summary->energy;

    put_number(root, "energy_j", totals->gpu);
    json_object *energy = put(root, "energy", json_object_new_object());
    put_number(energy, "gpu_j", totals->gpu);
    put_number(energy, "gpu_above_idle_j", totals->above_idle);
    put_number(energy, "gpu_command_j", totals->command);
    put_number(energy, "cpu_j", totals->cpu);
    put_number(energy, "dram_j", totals->dram);
    put_number(energy, "module_j", totals->module);
    put_number(energy, "node_j", totals->node);
    put_number(energy, "total_j", totals->all);
    put_number(energy, "total_wh", totals->all / JOULES_PER_WATT_HOUR);
    if (isnan(totals->all))
        return;
    put_text(energy, "scope", totals->of_host ? "host" : "job");
    put_number(energy, "own_j", totals->own);
    put_number(energy, "shared_j", totals->shared);
    put_number(energy, "gpu_shared_j", totals->gpu_shared);
    put_seconds(energy, "gaps_s", totals->longest_gaps);
    put_number(energy, "cost", totals_at_rate(totals->own, tariff.price));
    put_number(energy, "co2_g", totals_at_rate(totals->own, tariff.carbon));
    put_number(energy, "shared_cost", totals_at_rate(totals->shared, tariff.price));
    put_number(energy, "shared_co2_g", totals_at_rate(totals->shared, tariff.carbon));
}

static void put_identity(json_object *root, const struct summary *summary)
{
    const struct job *job = &summary->jobs.at[0];

    put_text(root, "job", summary->runs.list.count > 1 && *job->batch ? job->batch : job->id);
    put_text(root, "user", job->user);
    put_text(root, "batch_job", job->batch);
    put_text(root, "name", job->name);
    put_text(root, "account", job->account);
    put_text(root, "partition", job->partition);
}

static void put_runs(json_object *root, const struct runs *runs)
{
    json_object *list = put(root, "runs", json_object_new_array());

    FOR_EACH(run, runs->list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "job", run->job->id);
        put_count(entry, "step", run->job->step);
        put_count(entry, "attempt", run->job->attempt + 1);
        put_text(entry, "command", run->job->command);
        put_seconds(entry, "start_unix_s", run->span.start);
        put_seconds(entry, "duration_s", run->span.end - run->span.start);
        put_count(entry, "exit_code", run->exit_code);
    }
}

static void put_findings(json_object *root, const struct summary *summary)
{
    json_object *list = put(root, "findings", json_object_new_array());

    FOR_EACH(finding, summary->findings.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "id", finding->id);
        put_text(entry, "severity", severity_name(finding->severity));
        json_object *gpus = put(entry, "gpus", json_object_new_array()),
                    *hosts = put(entry, "hosts", json_object_new_array());
        FOR_EACH(gpu, finding->gpus) {
            put_count(gpus, NULL, MAX((*gpu)->device.index, 0));
            put(hosts, NULL, json_object_new_string((*gpu)->device.host));
        }
        json_object *pids = put(entry, "pids", json_object_new_array());
        FOR_EACH(pid, finding->pids)
            put_count(pids, NULL, *pid);
        put_text(entry, "message", finding->message.data);
        put_text(entry, "fix", finding->fix.data);
        json_object *evidence = put(entry, "evidence", json_object_new_object());
        FOR_EACH(each, finding->evidence)
            put_number(evidence, each->name, each->value);
        put_seconds(entry, "lost_gpu_s", finding->lost_time ? finding->lost_time : UNKNOWN);
        put_number(entry, "lost_j", finding->lost_joules > 0 ? finding->lost_joules : NAN);
        if (finding->when.end) {
            put_seconds(entry, "from_s", finding->when.start - summary_origin(summary));
            put_seconds(entry, "to_s", finding->when.end - summary_origin(summary));
        }
    }
}

static void put_notes(json_object *root, const struct summary *summary)
{
    json_object *notes = put(root, "notes", json_object_new_array());

    FOR_EACH(note, summary->notes) {
        json_object *entry = put(notes, NULL, json_object_new_object());
        put_text(entry, "code", note->code);
        put_text(entry, "message", note->text);
        const struct device_summary *about = summary_device(summary, note->device);
        if (about) {
            put_text(entry, "device", device_label(&about->device).text);
            put_text(entry, "host", about->device.host);
        }
        if (note->time != UNKNOWN && summary->start != UNKNOWN)
            put_seconds(entry, "at_s", note->time - summary->start);
    }
}

void report_json_findings(json_object *root, const struct summary *summary)
{
    put_findings(root, summary);
    put_notes(root, summary);
}

void report_json_roster(json_object *root, const struct summary *summary)
{
    json_object *gpus = put(root, "gpus", json_object_new_array()),
                *hosts = put(root, "hosts", json_object_new_array());

    FOR_EACH(slot, summary->devices) {
        const struct device *device = &(*slot)->device;
        bool is_gpu = device->kind == DEVICE_GPU;
        if (!is_gpu && device->kind != DEVICE_HOST)
            continue;
        json_object *entry = put(is_gpu ? gpus : hosts, NULL, json_object_new_object());
        put_count(entry, "id", device->id);
        put(entry, "host", json_object_new_string(device->host));
        put_text(entry, "label", is_gpu ? summary_gpu_name(summary, device).text : device->host);
        put_text(entry, "name", device->name);
        put_flag(entry, "in_job", (*slot)->in_job || !is_gpu);
    }
}

void report_json(const struct summary *summary, const struct json_options *options,
                 struct buffer *out)
{
    const struct job *job = &summary->jobs.at[0];
    json_object *root = memory_checked(json_object_new_object());

    put_count(root, "schema", SCHEMA);
    put_identity(root, summary);
    put_text(root, "format", job->format);
    if (job->clock == JOB_CLOCK_WALL)
        put_seconds(root, "start_unix_s", summary->start);
    put_seconds(root, "duration_s", summary_duration(summary));
    put_seconds(root, "between_runs_s", summary->runs.paused ? summary->runs.paused : UNKNOWN);
    put_flag(root, "complete", summary->complete);
    put_totals(root, summary, options->tariff);
    json_object *lost = put(root, "lost", json_object_new_object());
    put_count(lost, "events", summary->lost.events);
    put_count(lost, "samples", summary->lost.samples);
    put_count(lost, "blocks", summary->lost.blocks);
    if (summary->recorder_cpu_time > 0)
        put_seconds(root, "recorder_cpu_s", summary->recorder_cpu_time);
    put_devices(root, summary);
    put_runs(root, &summary->runs);
    put_ranks(root, summary);
    json_put_tables(root, summary->activity, options->top);
    energy_table_put(root, summary);
    report_json_findings(root, summary);
    if (options->listing)
        event_list_put(root, summary, options->listing);
    put_document(out, root);
}
