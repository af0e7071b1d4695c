#include "report/comparison.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/diff.h"
#include "report/energy_text.h"
#include "report/json.h"
#include "report/prose.h"
#include "report/stats_table.h"
#include "report/table_json.h"

enum side { BEFORE, AFTER };

/* The totals of a job. Its result is the row. */

static struct table_cell complete(struct table_cursor *at)
{
    const struct result *result = at->row;
    return table_flag(result->telemetry.complete);
}

static struct table_cell duration(struct table_cursor *at)
{
    int64_t time = result_duration(at->row);
    return at->form == FORM_JSON ? table_seconds(time) : table_count(time);
}

static struct table_cell exit_code(struct table_cursor *at)
{
    return table_count(diff_exit_code(at->row));
}

static struct table_cell gpu_count(struct table_cursor *at)
{
    return table_count(diff_count_gpus(at->row));
}

static struct table_cell gpu_energy(struct table_cursor *at)
{
    const struct result *result = at->row;
    return table_number(result->telemetry.energy.gpu);
}

static struct table_cell energy_gaps(struct table_cursor *at)
{
    const struct result *result = at->row;
    return table_seconds(
        isnan(result->telemetry.energy.gpu) ? UNKNOWN : result->telemetry.energy.longest_gaps);
}

static struct table_cell energy_with_host(struct table_cursor *at)
{
    const struct result *result = at->row;
    return table_number(result->telemetry.energy.all <= result->telemetry.energy.gpu
                            ? NAN
                            : result->telemetry.energy.all);
}

static struct table_cell mean_use(struct table_cursor *at)
{
    const struct result *result = at->row;
    double sum = 0, count = 0;

    FOR_EACH(gpu, result->telemetry.devices) {
        double percent = (*gpu)->in_job ? result_busy_percent(result, *gpu) : NAN;
        sum += isnan(percent) ? 0 : percent;
        count += !isnan(percent);
    }
    return table_number(sum / count);
}

/* JSON has an object of these for each job. Text has a line for each, with both jobs on it. */
static const struct table_column total_columns[] = {
    {"complete", .get = complete},
    {"duration_s", "Duration", UNIT_FINE_NS, .get = duration},
    {"exit_code", .get = exit_code},
    {"gpus", .get = gpu_count},
    {"energy_j", "GPU energy", UNIT_JOULES, .get = gpu_energy},
    {"gpu_shared_j", TABLE_FIELD(struct result, telemetry.energy.gpu_shared)},
    {"gaps_s", .get = energy_gaps},
    {NULL, "With the host's", UNIT_JOULES, .get = energy_with_host},
    {"util_pct", "GPU use", UNIT_PERCENT, .get = mean_use},
};

static const struct data_table totals = {TABLE_COLUMNS(total_columns)};

static bool is_traced(const struct result *result)
{
    return result->events.count > 0;
}

static double total_time(const struct result *result, const struct stats_kind *kind)
{
    return is_traced(result) ? (double)stats_table_of(result, kind)->total : NAN;
}

/* The changes of each name's statistics. A struct change is the row, and `arg` is a side. */

static const struct stats_row *row_on(const struct table_cursor *at, enum side side)
{
    const struct change *change = at->row;
    return side == BEFORE ? change->before : change->after;
}

static int64_t count_on(const struct table_cursor *at, enum side side)
{
    return row_on(at, side) ? row_on(at, side)->time.count : 0;
}

/* A name that one job lacks is displayed as having taken no energy there. */
static struct table_cell energy_on(const struct table_cursor *at, enum side side,
                                   enum energy_figure figure)
{
    const struct result *const *results = at->context;

    if (row_on(at, side))
        return stats_table_energy(results[side], row_on(at, side), figure);
    return at->form == FORM_JSON ? table_unknown() : table_number(0);
}

static struct table_cell name(struct table_cursor *at)
{
    const struct change *change = at->row;
    return table_symbol(at, change->name);
}

static struct table_cell time_change(struct table_cursor *at)
{
    const struct change *change = at->row;
    return table_integer(change->time);
}

static struct table_cell count(struct table_cursor *at)
{
    return table_count(count_on(at, at->arg));
}

static struct table_cell both_counts(struct table_cursor *at)
{
    return table_printf(at, "%7" PRId64 " > %7" PRId64, count_on(at, BEFORE), count_on(at, AFTER));
}

static struct table_cell total(struct table_cursor *at)
{
    return table_count(row_on(at, at->arg) ? row_on(at, at->arg)->time.total : 0);
}

static struct table_cell joules(struct table_cursor *at)
{
    return energy_on(at, at->arg, FIGURE_JOULES);
}

static struct table_cell energy_error(struct table_cursor *at)
{
    return energy_on(at, at->arg, FIGURE_ERROR);
}

static struct table_cell energy_basis(struct table_cursor *at)
{
    return energy_on(at, at->arg, FIGURE_BASIS);
}

static struct table_cell energy_change(struct table_cursor *at)
{
    return table_number(table_cell_value(energy_on(at, AFTER, FIGURE_JOULES)) -
                        table_cell_value(energy_on(at, BEFORE, FIGURE_JOULES)));
}

enum { ENERGY = 1 }; /* a column group */

static const struct table_column change_columns[] = {
    {"name", "Name", UNIT_NAME, 32, name, .gap = 1},
    {"change_ns", "Change", UNIT_FINE_NS, 11, time_change, .flags = COLUMN_SIGNED, .place = 3},
    {NULL, "Count", UNIT_COUNT, 17, .get = both_counts},
    {"before.count", .get = count, BEFORE},
    {"before.total_ns", "Before", UNIT_FINE_NS, 10, total, BEFORE, .place = 1},
    {"before.energy_j", "Energy was", UNIT_JOULES, 10, joules, BEFORE, .group = ENERGY, .gap = 1},
    {"before.energy_error_j", .get = energy_error, BEFORE},
    {"before.energy_basis", .get = energy_basis, BEFORE},
    {"after.count", .get = count, AFTER},
    {"after.total_ns", "After", UNIT_FINE_NS, 10, total, AFTER, .place = 2},
    {"after.energy_j", "now", UNIT_JOULES, 10, joules, AFTER, .group = ENERGY},
    {"after.energy_error_j", .get = energy_error, AFTER},
    {"after.energy_basis", .get = energy_basis, AFTER},
    {NULL, "change", UNIT_JOULES, 11, energy_change, .flags = COLUMN_SIGNED, .group = ENERGY},
};

/* A displayed table has only the names that changed, and has energy only if one of those does. */
static void write_changes(const struct table_writer *writer, const struct stats_kind *kind,
                          const struct result *before, const struct result *after)
{
    const struct result *results[] = {before, after};
    struct changes changes = diff_tables(stats_table_of(before, kind), stats_table_of(after, kind));
    struct data_table table = {kind->key, kind->title, TABLE_COLUMNS(change_columns),
                               .context = (const void *)results, .one_line_per_row = true};
    struct table_cursor at = data_table_cursor(&table, writer);

    FOR_EACH(change, changes.list) {
        if (change->time == 0 && writer->form != FORM_JSON)
            break;
        if (writer->top && table.rows.count == writer->top) {
            buffer_add_text(&table.footer, "       and more; --top 0 shows all");
            break;
        }
        ARRAY_PUSH(table.rows, change);
        at.row = change;
        if (writer->form == FORM_JSON ||
            table_cell_value(energy_on(&at, BEFORE, FIGURE_JOULES)) > 0 ||
            table_cell_value(energy_on(&at, AFTER, FIGURE_JOULES)) > 0)
            table.groups = ENERGY;
    }
    data_table_write(&table, writer);
    free(changes.list.at);
}

static void write_all_changes(const struct table_writer *writer, const struct result *before,
                              const struct result *after)
{
    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (!kind->instant)
            write_changes(writer, kind, before, after);
    }
}

static void add_mismatches(const struct result *before, const struct result *after,
                           struct buffer *out)
{
    struct mismatches mismatches = diff_find_mismatches(before, after);
    struct buffer line = {0};

    FOR_EACH(mismatch, mismatches.list)
        buffer_printf(&line, "%s ", mismatch->text);
    if (line.size)
        buffer_add_text(&line, "So the figures below do not compare like with like.");
    prose_add(out, "Unlike", &line, PROSE_WIDTH);
    buffer_add_text(out, mismatches.list.count ? "\n" : "");
    buffer_free(&line);
    free(mismatches.list.at);
}

static void add_caveats(const char *side, const struct result *result, struct buffer *out)
{
    struct buffer caveats = {0}, line = {0};

    energy_text_add_caveats(result, &caveats);
    if (caveats.size && !isnan(result->telemetry.energy.gpu))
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

static void add_totals(const struct table_writer *writer, const struct result *before,
                       const struct result *after, struct buffer *out)
{
    struct table_columns columns = data_table_columns(&totals, writer);
    struct table_cursor at = data_table_cursor(&totals, writer);

    buffer_printf(out, "%-19s%10s %10s %11s\n", "", "Before", "After", "Change");
    FOR_EACH(column, columns.list) {
        double was = table_cell_value(data_table_cell(&at, *column, before));
        double now = table_cell_value(data_table_cell(&at, *column, after));
        add_total(out, (*column)->heading, was, now, (*column)->unit);
        if ((*column)->get == gpu_energy) {
            add_caveats("before", before, out);
            add_caveats("after", after, out);
        }
    }
    /* Ranges nest, so their sum means nothing. */
    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (!kind->instant && !kind->ranges)
            add_total(out, kind->title, total_time(before, kind), total_time(after, kind),
                      UNIT_FINE_NS);
    }
    free((void *)columns.list.at);
    buffer_free(&at.scratch);
}

static void add_findings(const struct result *before, const struct result *after,
                         struct buffer *out)
{
    struct buffer line = {0};

    buffer_add_text(out, before->findings.list.count + after->findings.list.count ? "\n" : "");
    FOR_EACH(finding, after->findings.list) {
        const struct finding *earlier = diff_find(before, finding->id);
        buffer_printf(&line, "%s: %s", finding->id, finding->message.data);
        if (earlier && earlier->lost_time)
            buffer_printf(&line, " It cost %s of GPU time, and now %s.",
                          units_duration(earlier->lost_time).text,
                          units_duration(finding->lost_time).text);
        prose_add(out, earlier ? "Still" : "New", &line, PROSE_WIDTH);
    }
    FOR_EACH(finding, before->findings.list) {
        if (!diff_find(after, finding->id))
            buffer_printf(&line, "%s: %s", finding->id, finding->message.data);
        prose_add(out, "Gone", &line, PROSE_WIDTH);
    }
    if (!before->telemetry.complete || !after->telemetry.complete ||
        before->telemetry.lost.events || after->telemetry.lost.events)
        buffer_add_text(&line,
                        "A file was cut short or has lost events, so its figures are too low.");
    prose_add(out, "Note", &line, PROSE_WIDTH);
    if (is_traced(before) != is_traced(after))
        buffer_add_text(&line, "Only one was traced, so a finding may be new or gone only because "
                               "the other could not show it.");
    prose_add(out, "Note", &line, PROSE_WIDTH);
    buffer_free(&line);
}

void comparison_add_text(const struct result *before, const struct result *after,
                         const struct table_options *options, struct buffer *out)
{
    struct table_writer writer = table_text_writer(after, options, out);

    add_mismatches(before, after, out);
    add_totals(&writer, before, after, out);
    add_findings(before, after, out);
    if (is_traced(before) && is_traced(after))
        write_all_changes(&writer, before, after);
}

static void put_side(const struct table_writer *writer, const char *key,
                     const struct result *result)
{
    json_object *side = put(writer->out, key, table_json_row(writer, &totals, result));

    for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
        if (kind->total_key)
            put_number(side, kind->total_key, total_time(result, kind));
    }
    report_json_findings(side, result);
}

static void put_missing_from(json_object *root, const char *key, const struct result *having,
                             const struct result *lacking)
{
    json_object *list = put(root, key, json_object_new_array());

    FOR_EACH(finding, having->findings.list) {
        if (!diff_find(lacking, finding->id))
            put_text(list, NULL, finding->id);
    }
}

static void put_mismatches(json_object *root, const struct result *before,
                           const struct result *after)
{
    struct mismatches mismatches = diff_find_mismatches(before, after);
    json_object *list = put(root, "differences", json_object_new_array());

    FOR_EACH(mismatch, mismatches.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "code", mismatch->code);
        put_text(entry, "message", mismatch->text);
    }
    free(mismatches.list.at);
}

void comparison_add_json(const struct result *before, const struct result *after, size_t top,
                         struct buffer *out)
{
    json_object *root = memory_checked(json_object_new_object());
    struct table_writer writer = table_json_writer(after, top, root);

    put_count(root, "schema", 1);
    put_mismatches(root, before, after);
    put_side(&writer, "before", before);
    put_side(&writer, "after", after);
    put_missing_from(root, "new_findings", after, before);
    put_missing_from(root, "gone_findings", before, after);
    write_all_changes(&writer, before, after);
    put_document(out, root);
}
