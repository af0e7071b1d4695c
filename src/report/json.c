#include "report/json.h"

#include <math.h>

#include "analysis/result/summary.h"
#include "base/units.h"
#include "model/device.h"
#include "report/account_json.h"
#include "report/collective_table.h"
#include "report/device_table.h"
#include "report/energy_table.h"
#include "report/event_list.h"
#include "report/line_table.h"
#include "report/message_table.h"
#include "report/operator_table.h"
#include "report/rank_stacks.h"
#include "report/rank_table.h"
#include "report/stats_table.h"
#include "report/table_json.h"

enum { SCHEMA = 1 };

static void put_totals(json_object *root, const struct result *result, struct tariff tariff)
{
    const struct energy_totals *totals = &result->telemetry.energy;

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
    put_number(energy, "cost", energy_at_rate(totals->own, tariff.price));
    put_number(energy, "co2_g", energy_at_rate(totals->own, tariff.carbon));
    put_number(energy, "shared_cost", energy_at_rate(totals->shared, tariff.price));
    put_number(energy, "shared_co2_g", energy_at_rate(totals->shared, tariff.carbon));
}

static void put_units(json_object *root, const struct result *result)
{
    json_object *list = put(root, "per", json_object_new_array());

    FOR_EACH(unit, result->per_unit.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "name", unit->name);
        put_number(entry, "count", unit->count);
        put_number(entry, "per_s", unit->count / clock_seconds(result_duration(result)));
        put_number(entry, "energy_j", summary_joules_each(result, unit->count));
    }
}

static void put_summary(json_object *root, const struct result *result)
{
    struct summary summary = summary_of(result);

    put_count(root, "exit_code", summary.exit_code);
    put_count(root, "traced_ns", summary.traced_time);
    put_number(root, "gpu_s", summary.gpu_seconds);
    put_number(root, "idle_gpu_s", summary.idle_gpu_seconds);
    put_number(root, "util_pct", summary.busy_percent);
}

static void put_identity(json_object *root, const struct result *result)
{
    const struct job *job = &result->telemetry.jobs.at[0];

    put_text(root, "job", result_job_id(result));
    put_text(root, "user", job->user);
    put_text(root, "batch_job", job->batch);
    put_text(root, "name", job->name);
    put_text(root, "account", job->account);
    put_text(root, "partition", job->partition);
    put(root, "labels", put_new_labels(job->labels));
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

static void put_findings(json_object *root, const struct result *result)
{
    json_object *list = put(root, "findings", json_object_new_array());

    FOR_EACH(finding, result->findings.list) {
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
        put_text(entry, "cause", cause_name(finding->cause));
        put_seconds(entry, "saving_s", finding->saving > 0 ? finding->saving : UNKNOWN);
        if (finding->saving > 0)
            put_flag(entry, "saving_is_limit", finding->saving_is_limit);
        put(entry, "where", account_json_places(&finding->where));
        json_object *ranks = put(entry, "ranks", json_object_new_array());
        FOR_EACH(rank, finding->ranks)
            put_count(ranks, NULL, *rank);
        if (finding->kind)
            put_text(entry, "kind", finding->kind);
        if (finding->shows_stacks)
            put(entry, "stacks", rank_stacks_json(&result->hang));
        json_object *evidence = put(entry, "evidence", json_object_new_object());
        FOR_EACH(each, finding->evidence)
            put_number(evidence, each->name, each->value);
        put_seconds(entry, "lost_gpu_s", finding->lost_time ? finding->lost_time : UNKNOWN);
        put_number(entry, "lost_j", finding->lost_joules > 0 ? finding->lost_joules : NAN);
        if (finding->when.end) {
            put_seconds(entry, "from_s", finding->when.start - result_origin(result));
            put_seconds(entry, "to_s", finding->when.end - result_origin(result));
        }
    }
}

static void put_notes(json_object *root, const struct result *result)
{
    json_object *notes = put(root, "notes", json_object_new_array());

    FOR_EACH(note, result->notes) {
        json_object *entry = put(notes, NULL, json_object_new_object());
        put_text(entry, "code", note->code);
        put_text(entry, "message", note->text);
        const struct device_result *about = result_device(result, note->device);
        if (about) {
            put_text(entry, "device", device_label(&about->device).text);
            put_text(entry, "host", about->device.host);
        }
        if (note->time != UNKNOWN && result->telemetry.start != UNKNOWN)
            put_seconds(entry, "at_s", note->time - result->telemetry.start);
    }
}

void report_json_findings(json_object *root, const struct result *result)
{
    put_findings(root, result);
    put_notes(root, result);
}

void report_json_device_labels(json_object *root, const struct result *result)
{
    json_object *gpus = put(root, "gpus", json_object_new_array()),
                *hosts = put(root, "hosts", json_object_new_array());

    FOR_EACH(slot, result->telemetry.devices) {
        const struct device *device = &(*slot)->device;
        bool is_gpu = device->kind == DEVICE_GPU;
        if (!is_gpu && device->kind != DEVICE_HOST)
            continue;
        json_object *entry = put(is_gpu ? gpus : hosts, NULL, json_object_new_object());
        put_count(entry, "id", device->id);
        put(entry, "host", json_object_new_string(device->host));
        put_text(entry, "label", is_gpu ? result_gpu_name(result, device).text : device->host);
        put_text(entry, "name", device->name);
        put_flag(entry, "in_job", (*slot)->in_job || !is_gpu);
        if ((*slot)->has_instances)
            put_flag(entry, "mig", true);
    }
}

void report_json(const struct result *result, const struct json_options *options,
                 struct buffer *out)
{
    const struct job *job = &result->telemetry.jobs.at[0];
    json_object *root = memory_checked(json_object_new_object());
    struct table_writer tables = table_json_writer(result, options->top, root);

    put_count(root, "schema", SCHEMA);
    put_identity(root, result);
    put_text(root, "selection", options->selection ? options->selection : "");
    put_text(root, "format", job->format);
    if (job->clock == JOB_CLOCK_WALL)
        put_seconds(root, "start_unix_s", result->telemetry.start);
    put_seconds(root, "duration_s", result_duration(result));
    put_seconds(root, "between_runs_s",
                result->telemetry.runs.paused ? result->telemetry.runs.paused : UNKNOWN);
    put_flag(root, "complete", result->telemetry.complete);
    put_summary(root, result);
    account_json_put(root, result);
    put_totals(root, result, options->tariff);
    put_units(root, result);
    json_object *lost = put(root, "lost", json_object_new_object());
    put_count(lost, "events", result->telemetry.lost.events);
    put_count(lost, "samples", result->telemetry.lost.samples);
    put_count(lost, "blocks", result->telemetry.lost.blocks);
    if (result->telemetry.recorder_cpu_time > 0)
        put_seconds(root, "recorder_cpu_s", result->telemetry.recorder_cpu_time);
    device_table_write_gpus(&tables);
    device_table_write_others(&tables);
    put_runs(root, &result->telemetry.runs);
    rank_table_write(&tables);
    line_table_write(&tables);
    stats_table_write(&tables);
    collective_table_write(&tables);
    operator_table_write(&tables);
    message_table_write(&tables);
    energy_table_write(&tables);
    report_json_findings(root, result);
    if (options->listing)
        event_list_put(root, result, options->listing);
    put_document(out, root);
}
