#include "report/comparison.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/diff.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "report/energy_text.h"
#include "report/json.h"
#include "report/json_tables.h"
#include "report/prose.h"

static const struct subject {
    enum ledger_kind kind;
    const char *key, *title;
} subjects[] = {
    {LEDGER_KERNELS, "kernels", "Kernels"}, {LEDGER_TRANSFERS, "transfers", "Copies and memsets"},
    {LEDGER_API, "api", "API calls"},       {LEDGER_FOLDED, "ranges", "Ranges"},
    {LEDGER_MPI, "mpi", "MPI calls"},       {LEDGER_OPENACC, "openacc", "OpenACC"},
};

typedef struct quantity unit_of(double value);

/* A digit more than in other tables, so that a small change shows. */
static struct quantity in_time(double nanoseconds)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    struct quantity quantity;
    size_t unit = 0;

    for (; unit < LENGTH(names) - 1 && nanoseconds >= 999.95; unit++)
        nanoseconds /= 1000;
    TEXT_FORMAT(quantity.text, nanoseconds < 9999 ? "%.4g %s" : "%.0f %s", nanoseconds,
                names[unit]);
    return quantity;
}

static struct quantity in_percent(double percent)
{
    struct quantity quantity;
    TEXT_FORMAT(quantity.text, "%.1f%%", percent);
    return quantity;
}

static struct quantity in_points(double points)
{
    struct quantity quantity;
    TEXT_FORMAT(quantity.text, "%.1f pts", points);
    return quantity;
}

static void add_pair(struct buffer *out, double before, double after, unit_of *unit)
{
    unit_of *unit_of_change = unit == in_percent ? in_points : unit;
    struct quantity change = {"-"};

    if (!isnan(after - before))
        TEXT_FORMAT(change.text, "%s%s",
                    after < before   ? "-"
                    : after > before ? "+"
                                     : "",
                    unit_of_change(fabs(after - before)).text);
    buffer_printf(out, "%10s %10s %11s", isnan(before) ? "-" : unit(before).text,
                  isnan(after) ? "-" : unit(after).text, change.text);
}

static void add_total(struct buffer *out, const char *title, double before, double after,
                      unit_of *unit)
{
    if (!(before > 0 || after > 0))
        return;
    buffer_printf(out, "%-19s", title);
    add_pair(out, before, after, unit);
    if (before > 0 && !isnan(after))
        buffer_printf(out, " %+7.1f%%", 100 * (after - before) / before);
    buffer_add_char(out, '\n');
}

static double mean_use(const struct summary *summary)
{
    double sum = 0, count = 0;

    FOR_EACH(gpu, summary->devices) {
        double percent = (*gpu)->in_job ? summary_busy_percent(summary, *gpu) : NAN;
        sum += isnan(percent) ? 0 : percent;
        count += !isnan(percent);
    }
    return sum / count;
}

static double total_time(const struct summary *summary, enum ledger_kind kind)
{
    return summary->activity->count ? (double)summary->activity->ledgers[kind].total : NAN;
}

static void add_mismatches(const struct summary *before, const struct summary *after,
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

static void add_caveats(const char *side, const struct summary *summary, struct buffer *out)
{
    struct buffer caveats = {0}, line = {0};

    energy_text_add_caveats(summary, &caveats);
    if (caveats.size && !isnan(summary->energy.gpu))
        buffer_printf(&line, "GPU energy %s:%s", side, buffer_text(&caveats) + 1);
    prose_add(out, "", &line, PROSE_WIDTH);
    buffer_free(&caveats);
    buffer_free(&line);
}

static double with_the_hosts(const struct summary *summary)
{
    return summary->energy.all <= summary->energy.gpu ? NAN : summary->energy.all;
}

static void add_totals(const struct summary *before, const struct summary *after,
                       struct buffer *out)
{
    buffer_printf(out, "%-19s%10s %10s %11s\n", "", "Before", "After", "Change");
    add_total(out, "Duration", (double)summary_duration(before), (double)summary_duration(after),
              in_time);
    add_total(out, "GPU energy", before->energy.gpu, after->energy.gpu, units_joules);
    add_caveats("before", before, out);
    add_caveats("after", after, out);
    add_total(out, "With the host's", with_the_hosts(before), with_the_hosts(after), units_joules);
    add_total(out, "GPU use", mean_use(before), mean_use(after), in_percent);
    for (size_t i = 0; i < LENGTH(subjects); i++) {
        if (subjects[i].kind != LEDGER_FOLDED) /* They nest, so their sum means nothing. */
            add_total(out, subjects[i].title, total_time(before, subjects[i].kind),
                      total_time(after, subjects[i].kind), in_time);
    }
}

static void add_findings(const struct summary *before, const struct summary *after,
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
    if (!before->complete || !after->complete || before->lost.events || after->lost.events)
        buffer_add_text(&line,
                        "A file was cut short or has lost events, so its figures are too low.");
    prose_add(out, "Note", &line, PROSE_WIDTH);
    if (!before->activity->count != !after->activity->count)
        buffer_add_text(&line, "Only one was traced, so a finding may be new or gone only because "
                               "the other could not show it.");
    prose_add(out, "Note", &line, PROSE_WIDTH);
    buffer_free(&line);
}

/* A row that is not there took nothing. */
static double joules_of(const struct ledger_row *row)
{
    return row ? ledger_joules(row) : 0;
}

static void add_changes(const struct changes *changes, const char *title,
                        const struct table_options *options, struct buffer *out)
{
    size_t shown = 0;
    bool has_energy = false;

    while (shown < changes->list.count && changes->list.at[shown].time &&
           (!options->top || shown < options->top)) {
        const struct change *change = &changes->list.at[shown++];
        has_energy |= joules_of(change->before) > 0 || joules_of(change->after) > 0;
    }
    if (shown > 0)
        buffer_printf(out, "\n%s\n%10s %10s %11s %17s%s  Name\n", title, "Before", "After",
                      "Change", "Count", has_energy ? "  Energy was        now      change" : "");
    for (const struct change *change = changes->list.at; change < changes->list.at + shown;
         change++) {
        const struct tally none = {0}, *before = change->before ? &change->before->time : &none,
                           *after = change->after ? &change->after->time : &none;
        size_t start = out->size;
        add_pair(out, (double)before->total, (double)after->total, in_time);
        buffer_printf(out, " %7" PRId64 " > %7" PRId64 "  ", before->count, after->count);
        if (has_energy) {
            add_pair(out, joules_of(change->before), joules_of(change->after), units_joules);
            buffer_add_text(out, "  ");
        }
        symbol_add_short(out, change->name,
                         MAX(options->width, out->size - start + 33) - (out->size - start) - 1);
        buffer_add_char(out, '\n');
    }
    if (shown < changes->list.count && changes->list.at[shown].time)
        buffer_add_text(out, "       and more; --top 0 shows all\n");
}

void comparison_add_text(const struct summary *before, const struct summary *after,
                         const struct table_options *options, struct buffer *out)
{
    add_mismatches(before, after, out);
    add_totals(before, after, out);
    add_findings(before, after, out);
    for (size_t i = 0; i < LENGTH(subjects) && before->activity->count && after->activity->count;
         i++) {
        struct changes changes = diff_ledgers(&before->activity->ledgers[subjects[i].kind],
                                              &after->activity->ledgers[subjects[i].kind]);
        add_changes(&changes, subjects[i].title, options, out);
        free(changes.list.at);
    }
}

static void put_side(json_object *root, const char *key, const struct summary *summary)
{
    json_object *side = put(root, key, json_object_new_object());

    put_flag(side, "complete", summary->complete);
    put_seconds(side, "duration_s", summary_duration(summary));
    put_count(side, "exit_code", diff_exit_code(summary));
    put_count(side, "gpus", diff_count_gpus(summary));
    put_number(side, "energy_j", summary->energy.gpu);
    put_number(side, "gpu_shared_j", summary->energy.gpu_shared);
    put_seconds(side, "gaps_s",
                isnan(summary->energy.gpu) ? UNKNOWN : summary->energy.longest_gaps);
    put_number(side, "util_pct", mean_use(summary));
    put_number(side, "kernel_ns", total_time(summary, LEDGER_KERNELS));
    put_number(side, "transfer_ns", total_time(summary, LEDGER_TRANSFERS));
    report_json_findings(side, summary);
}

static void put_row(json_object *entry, const char *key, const struct ledger_row *row)
{
    json_object *side = put(entry, key, json_object_new_object());

    put_count(side, "count", row ? row->time.count : 0);
    put_count(side, "total_ns", row ? row->time.total : 0);
    if (row)
        json_put_row_energy(side, row);
}

static void put_missing_from(json_object *root, const char *key, const struct summary *having,
                             const struct summary *lacking)
{
    json_object *list = put(root, key, json_object_new_array());

    FOR_EACH(finding, having->findings.list) {
        if (!diff_find(lacking, finding->id))
            put_text(list, NULL, finding->id);
    }
}

static void put_mismatches(json_object *root, const struct summary *before,
                           const struct summary *after)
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

void comparison_add_json(const struct summary *before, const struct summary *after, size_t top,
                         struct buffer *out)
{
    json_object *root = memory_checked(json_object_new_object());

    put_count(root, "schema", 1);
    put_mismatches(root, before, after);
    put_side(root, "before", before);
    put_side(root, "after", after);
    put_missing_from(root, "new_findings", after, before);
    put_missing_from(root, "gone_findings", before, after);
    for (size_t i = 0; i < LENGTH(subjects); i++) {
        struct changes changes = diff_ledgers(&before->activity->ledgers[subjects[i].kind],
                                              &after->activity->ledgers[subjects[i].kind]);
        struct buffer lines = {0};
        changes.list.count = top ? MIN(top, changes.list.count) : changes.list.count;
        FOR_EACH(change, changes.list) {
            json_object *entry = memory_checked(json_object_new_object());
            put(entry, "name", json_object_new_string(change->name));
            put(entry, "change_ns", json_object_new_int64(change->time));
            put_row(entry, "before", change->before);
            put_row(entry, "after", change->after);
            put_line(&lines, entry);
        }
        put_lines(root, subjects[i].key, &lines);
        free(changes.list.at);
    }
    put_document(out, root);
}
