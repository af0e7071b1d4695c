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

/* One figure of both jobs. */
struct total {
    const char *title;
    double on[SIDES];
    enum table_unit unit;
    bool is_gpu_energy;
};

struct total_list {
    ARRAY(struct total) list;
    bool is_divided; /* the times of events are for one rank or GPU */
};

static void add_total(struct total_list *all, struct total total)
{
    if (total.on[BEFORE] > 0 || total.on[AFTER] > 0)
        ARRAY_PUSH(all->list, total);
}

static void add_events(struct total_list *all, const struct diff *diff,
                       const struct stats_kind *kind)
{
    struct total total = {kind->title, .unit = UNIT_FINE_NS};
    int64_t sharers[SIDES];

    row_changes_count_sharers(diff->results, kind->stats, sharers);
    for (enum side side = BEFORE; side < SIDES; side++)
        total.on[side] = total_time(diff->results[side], kind) / (double)sharers[side];
    add_total(all, total);
    all->is_divided |= sharers[BEFORE] != sharers[AFTER];
}

/* The caller frees list.at. */
static struct total_list list_totals(const struct diff *diff, const struct table_writer *writer)
{
    struct table_cursor at = data_table_cursor(&totals, writer);
    struct total_list all = {0};

    for (const struct table_column *column = total_columns;
         column < total_columns + LENGTH(total_columns); column++) {
        struct total total = {column->heading, .unit = column->unit, column->get == gpu_energy};
        for (enum side side = BEFORE; column->heading && side < SIDES; side++)
            total.on[side] = table_cell_value(data_table_cell(&at, column, &diff->jobs[side]));
        add_total(&all, total);
    }
    /* Ranges nest, so their sum means nothing. */
    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (diff_has_traces(diff) && !kind->instant && !kind->ranges)
            add_events(&all, diff, kind);
    }
    buffer_free(&at.scratch);
    return all;
}

static void describe_caveats(const struct diff *diff, enum side side, struct buffer *line)
{
    const struct result *result = diff->jobs[side].result;
    struct buffer caveats = {0};

    if (result)
        energy_text_add_caveats(result, &caveats);
    if (result && caveats.size && !isnan(result->telemetry.energy.gpu))
        buffer_printf(line, "%sGPU energy %s:%s", line->size ? " " : "",
                      side == BEFORE ? "before" : "after", buffer_text(&caveats) + 1);
    buffer_free(&caveats);
}

static struct quantity format_change(const struct total *total)
{
    return table_format(total->unit == UNIT_PERCENT ? UNIT_POINTS : total->unit,
                        total->on[AFTER] - total->on[BEFORE], true);
}

/* NaN if it has none. */
static double percent_change(const struct total *total)
{
    return total->on[BEFORE] > 0 ? 100 * (total->on[AFTER] - total->on[BEFORE]) / total->on[BEFORE]
                                 : NAN;
}

#define DIVIDED "The times of events are for one rank or GPU."

void totals_add_text(const struct diff *diff, const struct table_writer *writer)
{
    struct total_list all = list_totals(diff, writer);
    struct buffer *out = writer->out, line = {0};

    buffer_printf(out, "\n%-19s%10s %10s %11s\n", "Whole job", "Before", "After", "Change");
    FOR_EACH(total, all.list) {
        buffer_printf(out, "%-19s%10s %10s %11s", total->title,
                      table_format(total->unit, total->on[BEFORE], false).text,
                      table_format(total->unit, total->on[AFTER], false).text,
                      format_change(total).text);
        if (!isnan(percent_change(total)))
            buffer_printf(out, " %+7.1f%%", percent_change(total));
        buffer_add_char(out, '\n');
        for (enum side side = BEFORE; total->is_gpu_energy && side < SIDES; side++) {
            describe_caveats(diff, side, &line);
            prose_add(out, "", &line, PROSE_WIDTH);
        }
    }
    buffer_add_text(out, all.is_divided ? DIVIDED "\n" : "");
    buffer_free(&line);
    free(all.list.at);
}

/* The page's table. A struct total is the row, and `arg` is a side, or SIDES for the change. */

static struct table_cell title(struct table_cursor *at)
{
    return table_string(((const struct total *)at->row)->title);
}

static struct table_cell figure(struct table_cursor *at)
{
    const struct total *total = at->row;

    return table_printf(at, "%s",
                        at->arg == SIDES
                            ? format_change(total).text
                            : table_format(total->unit, total->on[at->arg], false).text);
}

static struct table_cell relative(struct table_cursor *at)
{
    return table_number(percent_change(at->row));
}

static const struct table_column page_columns[] = {
    {NULL, "Figure", UNIT_NAME, .get = title},
    {NULL, "Before", UNIT_ID, .get = figure, BEFORE},
    {NULL, "After", UNIT_ID, .get = figure, AFTER},
    {NULL, "Change", UNIT_ID, .get = figure, SIDES},
    {NULL, "Relative", UNIT_PERCENT, .get = relative, .flags = COLUMN_SIGNED},
};

void totals_write_table(const struct diff *diff, const struct table_writer *writer)
{
    struct total_list all = list_totals(diff, writer);
    struct data_table table = {"totals", "Whole job", TABLE_COLUMNS(page_columns)};

    FOR_EACH(total, all.list)
        ARRAY_PUSH(table.rows, total);
    buffer_add_text(&table.subtitle, all.is_divided ? DIVIDED : "");
    for (enum side side = BEFORE; side < SIDES; side++)
        describe_caveats(diff, side, &table.subtitle);
    data_table_write(&table, writer);
    free(all.list.at);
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
