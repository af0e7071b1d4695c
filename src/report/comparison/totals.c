#include "report/comparison/totals.h"

#include <math.h>

#include "report/energy_text.h"
#include "report/json.h"
#include "report/prose.h"
#include "report/stats_table.h"

/* The totals of a job. Its struct compared_job is the row. */

static const struct summary *summary_at(const struct table_cursor *at)
{
    return &((const struct compared_job *)at->row)->summary;
}

static struct table_cell complete(struct table_cursor *at)
{
    return table_flag(summary_at(at)->complete);
}

static struct table_cell duration(struct table_cursor *at)
{
    int64_t time = summary_at(at)->duration;
    return at->form == FORM_JSON ? table_seconds(time) : table_count(time);
}

static struct table_cell step_count(struct table_cursor *at)
{
    return summary_at(at)->step_count ? table_count(summary_at(at)->step_count) : table_unknown();
}

static struct table_cell median_step(struct table_cursor *at)
{
    double median = summary_at(at)->step_time.value;
    return median > 0 ? table_count((int64_t)median) : table_unknown();
}

static struct table_cell step_energy(struct table_cursor *at)
{
    return table_number(summary_at(at)->step_joules.count ? summary_at(at)->step_joules.value
                                                          : NAN);
}

static struct table_cell gpu_energy(struct table_cursor *at)
{
    return table_number(summary_at(at)->joules);
}

static struct table_cell energy_gaps(struct table_cursor *at)
{
    return table_seconds(isnan(summary_at(at)->joules) ? UNKNOWN : summary_at(at)->energy_gaps);
}

static struct table_cell energy_with_host(struct table_cursor *at)
{
    const struct result *result = ((const struct compared_job *)at->row)->result;
    return table_number(!result || result->telemetry.energy.all <= result->telemetry.energy.gpu
                            ? NAN
                            : result->telemetry.energy.all);
}

#define SUMMARY(member) TABLE_FIELD(struct compared_job, summary.member)

/* JSON has an object of these for each job. Text has a line for each, with both jobs on it. */
static const struct table_column total_columns[] = {
    {"complete", .get = complete},
    {"duration_s", "Duration", UNIT_FINE_NS, .get = duration},
    {"exit_code", SUMMARY(exit_code)},
    {"gpus", SUMMARY(gpus)},
    {"energy_j", "GPU energy", UNIT_JOULES, .get = gpu_energy},
    {"gpu_shared_j", SUMMARY(shared_joules)},
    {"gaps_s", .get = energy_gaps},
    {NULL, "With the host's", UNIT_JOULES, .get = energy_with_host},
    {"util_pct", "GPU use", UNIT_PERCENT, SUMMARY(busy_percent)},
    {"traced_ns", SUMMARY(traced_time)},
    {"step_count", .get = step_count},
    {"median_step_ns", .get = median_step},
    {"median_step_energy_j", .get = step_energy},
};

static const struct data_table totals = {TABLE_COLUMNS(total_columns)};

static double total_time(const struct result *result, const struct stats_kind *kind)
{
    return result && result->events.count ? (double)stats_table_of(result, kind)->total : NAN;
}

static void add_caveats(const char *side, const struct result *result, struct buffer *out)
{
    struct buffer caveats = {0}, line = {0};

    if (result)
        energy_text_add_caveats(result, &caveats);
    if (result && caveats.size && !isnan(result->telemetry.energy.gpu))
        buffer_printf(&line, "GPU energy %s:%s", side, buffer_text(&caveats) + 1);
    prose_add(out, "", &line, PROSE_WIDTH);
    buffer_free(&caveats);
    buffer_free(&line);
}

static void add_total(struct buffer *out, const char *title, double before, double after,
                      enum table_unit unit)
{
    if (!(before > 0 || after > 0))
        return;
    buffer_printf(
        out, "%-19s%10s %10s %11s", title, table_format(unit, before, false).text,
        table_format(unit, after, false).text,
        table_format(unit == UNIT_PERCENT ? UNIT_POINTS : unit, after - before, true).text);
    if (before > 0 && !isnan(after))
        buffer_printf(out, " %+7.1f%%", 100 * (after - before) / before);
    buffer_add_char(out, '\n');
}

/* Returns whether the figures are for one rank or GPU. */
static bool add_events(struct buffer *out, const struct diff *diff, const struct stats_kind *kind)
{
    int64_t sharers[SIDES];

    row_changes_count_sharers(diff->results, kind->stats, sharers);
    add_total(out, kind->title, total_time(diff->results[BEFORE], kind) / (double)sharers[BEFORE],
              total_time(diff->results[AFTER], kind) / (double)sharers[AFTER], UNIT_FINE_NS);
    return sharers[BEFORE] != sharers[AFTER];
}

void totals_add_text(const struct diff *diff, const struct table_writer *writer)
{
    const struct compared_job *before = &diff->jobs[BEFORE], *after = &diff->jobs[AFTER];
    struct buffer *out = writer->out;
    struct table_columns columns = data_table_columns(&totals, writer);
    struct table_cursor at = data_table_cursor(&totals, writer);
    bool is_divided = false;

    buffer_printf(out, "\n%-19s%10s %10s %11s\n", "Whole job", "Before", "After", "Change");
    FOR_EACH(column, columns.list) {
        double was = table_cell_value(data_table_cell(&at, *column, before));
        double now = table_cell_value(data_table_cell(&at, *column, after));
        add_total(out, (*column)->heading, was, now, (*column)->unit);
        if ((*column)->get == gpu_energy) {
            add_caveats("before", before->result, out);
            add_caveats("after", after->result, out);
        }
    }
    /* Ranges nest, so their sum means nothing. */
    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (diff_has_traces(diff) && !kind->instant && !kind->ranges)
            is_divided |= add_events(out, diff, kind);
    }
    buffer_add_text(out, is_divided ? "The times of events are for one rank or GPU.\n" : "");
    free((void *)columns.list.at);
    buffer_free(&at.scratch);
}

static void put_saved_findings(json_object *side, const struct findings *findings)
{
    json_object *list = put(side, "findings", json_object_new_array());

    FOR_EACH(finding, findings->list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "id", finding->id);
        put_text(entry, "severity", severity_name(finding->severity));
        put_text(entry, "message", finding->message.data);
    }
    put(side, "notes", json_object_new_array());
}

void totals_put(const struct table_writer *writer, const char *key, const struct compared_job *job)
{
    json_object *side = put(writer->out, key, table_json_row(writer, &totals, job));

    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (kind->total_key)
            put_number(side, kind->total_key, total_time(job->result, kind));
    }
    if (job->result)
        report_json_findings(side, job->result);
    else
        put_saved_findings(side, job->findings);
}
