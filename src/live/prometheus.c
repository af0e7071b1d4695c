#include "live/prometheus.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "model/device.h"
#include "report/process_table.h"

/* Each has families of its own, so that a sum over one never adds a part to its whole. */
static const char *const subjects[] = {"gpu", "mig", "host", "core", "job", "meter"};

static const char *subject_of(const struct device *device)
{
    switch (device->kind) {
    case DEVICE_GPU:
        return "gpu";
    case DEVICE_MIG:
        return "mig";
    case DEVICE_HOST:
        return "host";
    case DEVICE_CORE:
        return "core";
    case DEVICE_JOB:
        return "job";
    default:
        return device_is_meter(device) ? "meter" : "";
    }
}

static void add_family(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP gpuwhy_%s %s\n# TYPE gpuwhy_%s %s\n", name, help, name, type);
}

/* To Prometheus, an empty label is no label. Of the control characters, it has an escape only for
 * the line feed. */
static void add_label(struct buffer *out, const char *name, const char *value)
{
    if (!*value)
        return;
    buffer_printf(out, "%s%s=\"", out->data[out->size - 1] == '{' ? "" : ",", name);
    while (*value) {
        if (*value == '"' || *value == '\\' || *value == '\n') {
            buffer_printf(out, "\\%c", *value == '\n' ? 'n' : *value);
            value++;
        } else {
            value = text_add_escaped_character(out, value, "");
        }
    }
    buffer_add_char(out, '"');
}

static void add_number_label(struct buffer *out, const char *name, int64_t number)
{
    char text[24] = "";

    if (number >= 0)
        TEXT_FORMAT(text, "%" PRId64, number);
    add_label(out, name, text);
}

/* Not "job", which Prometheus keeps for the scrape. On a live host, it is the batch job on the GPU.
 */
static void add_job_label(const struct window *window, const struct device_state *state,
                          struct buffer *out)
{
    int64_t oldest = -1;

    FOR_EACH(process, state->processes) {
        if (process->batch_job > 0 && (oldest < 0 || process->batch_job < oldest))
            oldest = process->batch_job;
    }
    if (window->state == WINDOW_SAMPLING)
        add_number_label(out, "job_id", oldest);
    else
        add_label(out, "job_id", window->jobs.at[state->source].id);
}

static void begin_sample(const struct window *window, const struct device_state *state,
                         const char *name, struct buffer *out)
{
    const struct device *device = &state->device;

    buffer_printf(out, "gpuwhy_%s{", name);
    add_label(out, "host", device->host);
    add_job_label(window, state, out);
    add_label(out, "uuid", device->uuid);
    if (device->kind == DEVICE_GPU || device->kind == DEVICE_CORE) {
        add_number_label(out, subject_of(device), device->index);
        add_label(out, "vendor", vendor_name(device->vendor));
    } else if (device->kind == DEVICE_JOB) {
        add_number_label(out, "rank", MAX(window->jobs.at[state->source].rank, 0));
    } else if (device->kind != DEVICE_HOST) {
        add_label(out, "device", device_label(device).text);
    }
    /* Files that name no host could otherwise give one series twice. */
    add_number_label(out, "file", !*device->host && window->jobs.count > 1 ? state->source : -1);
}

static double in_base_unit(enum metric metric, double value)
{
    const char *unit = metric_table[metric].unit;
    return text_equal(unit, "%") ? value / 100 : text_equal(unit, "MHz") ? value * 1e6 : value;
}

static void add_readings(const struct window *window, const char *subject, enum metric metric,
                         struct buffer *out)
{
    const struct metric_info *info = &metric_table[metric];
    size_t before = out->size;
    char name[96];

    TEXT_FORMAT(name, "%s_%s", subject, info->prometheus);
    FOR_EACH(state, window->devices) {
        if (!*state || !text_equal(subject_of(&(*state)->device), subject))
            continue;
        double value = window_latest(window, (*state)->device.id, metric);
        if (isnan(value))
            continue;
        if (out->size == before)
            add_family(out, name, info->kind == KIND_COUNTER ? "counter" : "gauge", info->label);
        begin_sample(window, *state, name, out);
        buffer_printf(out, "} %.15g\n", in_base_unit(metric, value));
    }
}

/* A trace's GPU may have turned out to be a log's. */
static bool is_merged(const struct window *window, const struct device_state *state)
{
    return window->state == WINDOW_FINISHED &&
           window->result->telemetry.by_id.at[state->device.id]->merged;
}

static void add_identities(const struct window *window, struct buffer *out)
{
    add_family(out, "gpu_info", "gauge", "Always 1; the labels describe the GPU");
    FOR_EACH(state, window->devices) {
        if (!*state || (*state)->device.kind != DEVICE_GPU || is_merged(window, *state))
            continue;
        begin_sample(window, *state, "gpu_info", out);
        add_label(out, "name", (*state)->device.name);
        add_label(out, "pci", (*state)->device.pci);
        add_label(out, "driver", (*state)->device.driver);
        buffer_add_text(out, "} 1\n");
    }
}

static void add_processes(const struct window *window, struct buffer *out)
{
    add_family(out, "gpu_process_memory_bytes", "gauge", "What a process holds on a GPU");
    FOR_EACH(state, window->devices) {
        for (size_t i = 0; *state && i < (*state)->processes.count; i++) {
            const struct process *process = &(*state)->processes.at[i];
            if (process->pid < 0 || process->memory < 0)
                continue;
            begin_sample(window, *state, "gpu_process_memory_bytes", out);
            add_number_label(out, "pid", process->pid);
            add_label(out, "process", process->name);
            add_label(out, "user", process->uid >= 0 ? process_user(process).text : "");
            buffer_printf(out, "} %" PRId64 "\n", process->memory);
        }
    }
}

/* A rule may have several findings, which would give one series twice. `subject` is a device's id
 * or a rank. */
static bool is_new_series(struct map *seen, const struct finding *finding, int subject)
{
    uint64_t key = map_mix(text_hash(finding->severity, finding->id), (uint32_t)subject);
    return ++*map_get_or_add(seen, key) == 1;
}

static void end_finding(const struct finding *finding, struct buffer *out)
{
    add_label(out, "id", finding->id);
    add_label(out, "severity", severity_name(finding->severity));
    buffer_add_text(out, "} 1\n");
}

static void add_gpu_findings(const struct window *window, struct buffer *out)
{
    struct map seen = {0};

    add_family(out, "gpu_finding", "gauge", "1 while a finding is about the GPU");
    FOR_EACH(finding, window->result->findings.list) {
        FOR_EACH(gpu, finding->gpus) {
            if (!is_new_series(&seen, finding, (*gpu)->device.id))
                continue;
            begin_sample(window, window->devices.at[(*gpu)->device.id], "gpu_finding", out);
            end_finding(finding, out);
        }
    }
    map_free(&seen);
}

/* A series for each rank that a finding blames, or one with no rank. */
static void add_findings(const struct window *window, struct buffer *out)
{
    const struct result *result = window->result;
    const struct job *job = result_subject(result);
    struct map seen = {0};

    add_family(out, "finding", "gauge", "1 while the job or the host has a finding");
    FOR_EACH(finding, result->findings.list) {
        for (size_t i = 0; i < MAX(finding->ranks.count, 1); i++) {
            int rank = i < finding->ranks.count ? MAX(finding->ranks.at[i], -1) : -1;
            if (!is_new_series(&seen, finding, rank))
                continue;
            buffer_add_text(out, "gpuwhy_finding{");
            add_label(out, "host", result->telemetry.hosts > 1 ? "" : job->host);
            add_label(out, "job_id", window->state == WINDOW_SAMPLING ? "" : job->id);
            add_number_label(out, "rank", rank);
            end_finding(finding, out);
        }
    }
    map_free(&seen);
}

void prometheus_add(const struct window *window, struct buffer *out)
{
    for (size_t i = 0; i < LENGTH(subjects); i++) {
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            add_readings(window, subjects[i], metric, out);
    }
    add_identities(window, out);
    add_processes(window, out);
    add_gpu_findings(window, out);
    add_findings(window, out);
    add_family(out, "live", "gauge", "0 if these are the last readings of a finished recording");
    buffer_printf(out, "gpuwhy_live %d\n",
                  window->state != WINDOW_FINISHED && !window->progress.stage);
    add_family(out, "lost_samples_total", "counter", "Ticks that the sampler missed");
    buffer_printf(out, "gpuwhy_lost_samples_total %" PRId64 "\n", window->lost_samples);
}
