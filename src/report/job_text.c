#include "report/job_text.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "model/job.h"
#include "report/energy_text.h"

static const char *separator(const struct buffer *line, const char *between)
{
    return line->size ? between : "";
}

void job_text_add_subject(const struct result *result, size_t width, struct buffer *out)
{
    const struct job *job = result_subject(result);

    if (*job->command)
        text_add_printable(out, job->command, width);
    else if (job->allocation)
        text_add_printable(out, *job->name ? job->name : "Slurm allocation", width);
    else if (job->mode == JOB_LOG)
        text_add_printable(out, *job->format ? job->format : "Recording", width);
    else
        buffer_add_text(out, job->mode == JOB_POWER ? "Power trace" : "Monitoring");
}

/* Another tool's file may have several parts, which share its name and its start. */
static size_t count_files(const struct result *result)
{
    size_t count = 0;

    FOR_EACH(job, result->telemetry.jobs)
        count += job == result->telemetry.jobs.at || job_is_recording(job) ||
                 job->start != job[-1].start || !text_equal(job->id, job[-1].id);
    return count;
}

/* The ranks that ended well do not speak for those of a host that fell silent. */
static bool has_succeeded(const struct result *result)
{
    bool ended = false;

    FOR_EACH(file, result->telemetry.jobs)
        ended |= file->exit_code == 0 && !file->samples_only;
    FOR_EACH(host, result->trends.silent_hosts)
        ended &= !result_is_in_last_attempt(result, host->source);
    return ended;
}

struct paragraphs job_text_facts(const struct result *result)
{
    const struct job *job = result_subject(result);
    struct failure failure = result_failure(result);
    const struct job *failed = failure.first;
    struct paragraphs facts = {0};
    struct buffer fact = {0};

    buffer_printf(&fact, "%s", units_duration(result_duration(result)).text);
    if (result->telemetry.hosts > 1) {
        buffer_printf(&fact, " on %zu hosts", result->telemetry.hosts);
    } else if (*job->host) {
        buffer_add_text(&fact, " on ");
        text_add_printable(&fact, job->host, 40);
    }
    paragraphs_add(&facts, "", &fact);

    if (result->ranks.list.count > 1)
        buffer_printf(&fact, "%zu ranks", result->ranks.list.count);
    else if (result->ranks.list.count == 1 && job->rank >= 0)
        buffer_printf(&fact, "rank %d", result->ranks.list.at[0].rank);
    else if (count_files(result) > 1 && result->telemetry.runs.list.count <= 1)
        buffer_printf(&fact, "%zu files", count_files(result));
    paragraphs_add(&facts, "", &fact);

    if (result->telemetry.runs.list.count > 1)
        buffer_printf(&fact, "%zu runs", result->telemetry.runs.list.count);
    if (result->telemetry.runs.attempts > 1)
        buffer_printf(&fact, " in %" PRId64 " attempts", result->telemetry.runs.attempts);
    paragraphs_add(&facts, "", &fact);

    if (failed || has_succeeded(result))
        buffer_printf(&fact, "exit status %d", failed ? failed->exit_code : 0);
    if (failed && failure_has_culprit(&failure) && failed->rank >= 0 &&
        result->ranks.list.count > 1)
        buffer_printf(&fact, " (rank %d failed first)", failed->rank);
    paragraphs_add(&facts, "", &fact);
    buffer_free(&fact);
    return facts;
}

/* A sensor may update far less often than it is read, which limits the resolution. */
static void describe_sensor(const struct result *result, struct buffer *line)
{
    int64_t least = INT64_MAX, most = 0, interval = 0;

    FOR_EACH(gpu, result->telemetry.devices) {
        const struct energy *energy = &(*gpu)->energy;
        if (!(*gpu)->in_job || energy->update_period == UNKNOWN)
            continue;
        least = MIN(least, energy->update_period);
        most = MAX(most, energy->update_period);
        interval = MAX(interval, energy->reading_interval);
    }
    if (most == 0)
        return;
    buffer_printf(line, "power was read every %s, but changed only every %s",
                  units_duration(interval).text, units_duration(least).text);
    if (most > least + least / 10)
        buffer_printf(line, " to %s", units_duration(most).text);
}

static void describe_host(const struct result *result, struct buffer *line)
{
    FOR_EACH(slot, result->telemetry.devices) {
        const struct device_result *host = *slot;
        if (host->device.kind != DEVICE_HOST || result->telemetry.hosts > 1)
            continue;
        if (host->stats[METRIC_CPU])
            buffer_printf(line, "CPU %.0f%% mean, %.0f%% peak",
                          device_result_mean(host, METRIC_CPU),
                          device_result_max(host, METRIC_CPU));
        if (host->stats[METRIC_RAM_USED] && host->stats[METRIC_RAM_TOTAL])
            buffer_printf(line, "%smemory %s of %s at peak", separator(line, "; "),
                          units_bytes(device_result_max(host, METRIC_RAM_USED)).text,
                          units_bytes(device_result_max(host, METRIC_RAM_TOTAL)).text);
    }
}

static void describe_job(const struct result *result, struct buffer *line)
{
    double cores = result->telemetry.runs.usage.cores, memory = result->telemetry.runs.usage.memory;

    if (!isnan(cores))
        buffer_printf(line, "%.2f cores busy on average", cores);
    if (!isnan(memory))
        buffer_printf(line, "%s%s resident at peak", separator(line, "; "),
                      units_bytes(memory).text);
}

static void describe_batch(const struct job *job, struct buffer *line)
{
    const struct {
        const char *what, *value;
    } fields[] = {{"job", job->batch},
                  {"named", job->name},
                  {"user", job->user},
                  {"account", job->account},
                  {"partition", job->partition}};

    for (size_t i = 0; *job->batch && i < LENGTH(fields); i++) {
        if (*fields[i].value)
            buffer_printf(line, "%s%s %s", separator(line, ", "), fields[i].what, fields[i].value);
    }
}

static void describe_labels(const struct job *job, struct buffer *line)
{
    struct label label;

    for (const char *at = job->labels; labels_next(&at, &label);)
        buffer_printf(line, "%s%s=%s", separator(line, ", "), label.key, label.value);
}

static void describe_loss(const struct result *result, struct buffer *line)
{
    const struct {
        int64_t count;
        const char *what;
    } losses[] = {{result->telemetry.lost.samples, "sample"},
                  {result->telemetry.lost.events, "event"},
                  {result->telemetry.lost.blocks, "damaged block"}};

    for (size_t i = 0; i < LENGTH(losses); i++) {
        if (losses[i].count)
            buffer_printf(line, "%s%" PRId64 " %s%s", separator(line, ", "), losses[i].count,
                          losses[i].what, losses[i].count == 1 ? "" : "s");
    }
    if (result->telemetry.ends < result->telemetry.jobs.count)
        buffer_printf(line, "%sthe end: the file was cut short, or is still being written",
                      separator(line, "; "));
}

struct paragraphs job_text_totals(const struct result *result, struct tariff tariff)
{
    struct paragraphs totals = {0};
    struct buffer line = {0};

    energy_text_add(result, tariff, &totals);
    describe_sensor(result, &line);
    paragraphs_add(&totals, "Sensor", &line);
    describe_job(result, &line);
    paragraphs_add(&totals, "Job", &line);
    describe_batch(&result->telemetry.jobs.at[0], &line);
    paragraphs_add(&totals, "Batch", &line);
    describe_labels(&result->telemetry.jobs.at[0], &line);
    paragraphs_add(&totals, "Labels", &line);
    describe_host(result, &line);
    paragraphs_add(&totals, "Host", &line);
    describe_loss(result, &line);
    paragraphs_add(&totals, "Lost", &line);
    buffer_free(&line);
    return totals;
}
