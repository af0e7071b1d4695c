#include "report/text.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/device_table.h"
#include "report/energy_text.h"
#include "report/process_table.h"
#include "report/prose.h"
#include "report/table_text.h"

static const char *separator(const struct buffer *line, const char *between)
{
    return line->size ? between : "";
}

void report_subject(const struct summary *summary, size_t width, struct buffer *out)
{
    const struct job *job = summary_subject(summary);

    if (*job->command)
        text_add_printable(out, job->command, width);
    else if (job->mode == JOB_LOG)
        text_add_printable(out, *job->format ? job->format : "Recording", width);
    else
        buffer_add_text(out, job->mode == JOB_POWER ? "Power trace" : "Monitoring");
}

void report_heading(const struct summary *summary, struct buffer *out)
{
    const struct job *job = summary_subject(summary);
    const struct job *failed = summary_first_failure(summary);
    bool ended = false;

    report_subject(summary, 60, out);
    buffer_printf(out, ": %s", units_duration(summary_duration(summary)).text);
    if (summary->hosts > 1) {
        buffer_printf(out, " on %zu hosts", summary->hosts);
    } else if (*job->host) {
        buffer_add_text(out, " on ");
        text_add_printable(out, job->host, 40);
    }
    if (summary->activity->ranks.list.count > 1)
        buffer_printf(out, ", %zu ranks", summary->activity->ranks.list.count);
    else if (summary->activity->ranks.list.count == 1 && job->rank >= 0)
        buffer_printf(out, ", rank %d", summary->activity->ranks.list.at[0].rank);
    else if (summary->jobs.count > 1 && summary->runs.list.count <= 1)
        buffer_printf(out, ", %zu files", summary->jobs.count);
    if (summary->runs.list.count > 1)
        buffer_printf(out, ", %zu runs", summary->runs.list.count);
    if (summary->runs.attempts > 1)
        buffer_printf(out, " in %" PRId64 " attempts", summary->runs.attempts);
    FOR_EACH(other, summary->jobs)
        ended |= other->exit_code == 0 && !other->aside;
    if (failed || ended)
        buffer_printf(out, ", exit status %d", failed ? failed->exit_code : 0);
    if (failed && failed->rank >= 0 && summary->activity->ranks.list.count > 1)
        buffer_printf(out, " (rank %d failed first)", failed->rank);
}

/* Asking every millisecond does not give millisecond data. */
static void describe_sensor(const struct summary *summary, struct buffer *line)
{
    int64_t least = INT64_MAX, most = 0, interval = 0;

    FOR_EACH(gpu, summary->devices) {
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

static void describe_host(const struct summary *summary, struct buffer *line)
{
    FOR_EACH(slot, summary->devices) {
        const struct device_summary *host = *slot;
        if (host->device.kind != DEVICE_HOST || summary->hosts > 1)
            continue;
        if (host->stats[METRIC_CPU])
            buffer_printf(line, "CPU %.0f%% mean, %.0f%% peak", summary_mean(host, METRIC_CPU),
                          summary_max(host, METRIC_CPU));
        if (host->stats[METRIC_RAM_USED] && host->stats[METRIC_RAM_TOTAL])
            buffer_printf(line, "%smemory %s of %s at peak", separator(line, "; "),
                          units_bytes(summary_max(host, METRIC_RAM_USED)).text,
                          units_bytes(summary_max(host, METRIC_RAM_TOTAL)).text);
    }
}

static void describe_job(const struct summary *summary, struct buffer *line)
{
    double cores = summary->runs.usage.cores, memory = summary->runs.usage.memory;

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

static void describe_loss(const struct summary *summary, struct buffer *line)
{
    const struct {
        int64_t count;
        const char *what;
    } losses[] = {{summary->lost.samples, "sample"},
                  {summary->lost.events, "event"},
                  {summary->lost.blocks, "damaged block"}};

    for (size_t i = 0; i < LENGTH(losses); i++) {
        if (losses[i].count)
            buffer_printf(line, "%s%" PRId64 " %s%s", separator(line, ", "), losses[i].count,
                          losses[i].what, losses[i].count == 1 ? "" : "s");
    }
    if (summary->ends < summary->jobs.count)
        buffer_printf(line, "%sthe end: the file was cut short, or is still being written",
                      separator(line, "; "));
}

void report_totals(const struct summary *summary, struct tariff tariff, size_t width,
                   struct buffer *out)
{
    struct buffer line = {0};

    energy_text_add(summary, tariff, width, out);
    describe_sensor(summary, &line);
    prose_add(out, "Sensor", &line, width);
    describe_job(summary, &line);
    prose_add(out, "Job", &line, width);
    describe_batch(&summary->jobs.at[0], &line);
    prose_add(out, "Batch", &line, width);
    describe_host(summary, &line);
    prose_add(out, "Host", &line, width);
    describe_loss(summary, &line);
    prose_add(out, "Lost", &line, width);
    buffer_free(&line);
}

void report_check(const struct summary *summary, struct buffer *out)
{
    struct table_writer tables = table_text_block_writer(summary, out);

    device_table_write_gpus(&tables);
    process_table_add(summary, false, out);
    prose_add_findings(summary, PROSE_WIDTH, out);
    if (summary->findings.list.count == 0 && summary->findings.all_clear)
        buffer_add_text(out, "Nothing looks wrong.\n");
    else if (summary->findings.list.count == 0)
        buffer_printf(out, "Could not judge %s, so nothing is ruled out.\n",
                      summary->findings.unjudged);
    prose_add_notes(summary, NULL, PROSE_WIDTH, out);
}

void report_text(const struct summary *summary, struct tariff tariff, const char *already_told,
                 struct buffer *out)
{
    struct table_writer tables = table_text_block_writer(summary, out);

    report_heading(summary, out);
    buffer_add_text(out, "\n\n");
    prose_add_findings(summary, PROSE_WIDTH, out);
    device_table_write_gpus(&tables);
    device_table_write_busy(&tables);
    report_totals(summary, tariff, PROSE_WIDTH, out);
    prose_add_notes(summary, already_told, PROSE_WIDTH, out);
    if (out->data[out->size - 2] == '\n')
        out->size--;
}
