#include "report/comparison/comparison.h"

#include <math.h>

#include "report/comparison/cause_table.h"
#include "report/comparison/gate_report.h"
#include "report/comparison/headline.h"
#include "report/comparison/row_sentences.h"
#include "report/comparison/row_tables.h"
#include "report/comparison/scaling_report.h"
#include "report/comparison/totals.h"
#include "report/html/summary.h"
#include "report/prose.h"

static void add_mismatches(const struct diff *diff, struct paragraphs *out)
{
    struct buffer line = {0};
    bool is_unfair = false;

    FOR_EACH(mismatch, diff->mismatches.list) {
        buffer_printf(&line, "%s%s", line.size ? " " : "", mismatch->text);
        is_unfair |= !mismatch->is_of_size || !diff->scaling.is_known;
    }
    if (is_unfair)
        buffer_add_text(&line, " So the figures below do not compare like with like.");
    paragraphs_add(out, "Unlike", &line);
    if (headline_add_work(diff, &line))
        buffer_add_text(&line, " So totals can differ with no change in speed.");
    paragraphs_add(out, "Work", &line);
    buffer_free(&line);
}

/* Adds the findings of one side that the other lacks. If only one side was traced, those about the
 * trace's account are left out, and the others are not called new or gone. */
static void add_unmatched_findings(const struct diff *diff, enum side side, struct paragraphs *out)
{
    bool is_fair = side_is_traced(&diff->jobs[BEFORE]) == side_is_traced(&diff->jobs[AFTER]);
    const char *label = side == AFTER ? (is_fair ? "New" : "After") : (is_fair ? "Gone" : "Before");
    struct buffer line = {0};

    FOR_EACH(finding, diff->jobs[side].findings->list) {
        if (!side_find(&diff->jobs[side == AFTER ? BEFORE : AFTER], finding->id) &&
            (is_fair || finding->cause == CAUSE_NONE))
            buffer_printf(&line, "%s: %s", finding->id, finding->message.data);
        paragraphs_add(out, label, &line);
    }
    buffer_free(&line);
}

static void add_changed_findings(const struct diff *diff, struct paragraphs *out)
{
    add_unmatched_findings(diff, BEFORE, out);
    add_unmatched_findings(diff, AFTER, out);
}

static void add_lasting_findings(const struct diff *diff, struct paragraphs *out)
{
    struct buffer line = {0};

    FOR_EACH(finding, diff->jobs[AFTER].findings->list) {
        const struct finding *earlier = side_find(&diff->jobs[BEFORE], finding->id);
        if (!earlier)
            continue;
        buffer_printf(&line, "%s: %s", finding->id, finding->message.data);
        if (earlier->lost_time && finding->lost_time && !diff_work_differs(diff) &&
            !diff->scaling.is_known)
            buffer_printf(&line, " It cost %s of GPU time, and now %s.",
                          units_duration(earlier->lost_time).text,
                          units_duration(finding->lost_time).text);
        paragraphs_add(out, "Still", &line);
    }
    buffer_free(&line);
}

static void add_notes(const struct diff *diff, struct paragraphs *out)
{
    struct buffer line = {0};
    bool has_lost = false;

    for (const struct compared_job *job = diff->jobs; job < diff->jobs + SIDES; job++)
        has_lost |= !job->summary.complete || (job->result && job->result->telemetry.lost.events);
    if (has_lost)
        buffer_add_text(&line,
                        "A file was cut short or has lost events, so its figures are too low.");
    paragraphs_add(out, "Note", &line);
    if (side_is_traced(&diff->jobs[BEFORE]) != side_is_traced(&diff->jobs[AFTER]))
        buffer_add_text(&line, "Only one was traced, so steps, causes and kernels cannot be "
                               "compared, and a finding may be missing only because the other "
                               "could not show it.");
    else if (!diff->results[BEFORE] && side_is_traced(&diff->jobs[BEFORE]))
        buffer_add_text(&line, "To compare causes and kernels too, give the recording in place of "
                               "its saved analysis.");
    paragraphs_add(out, "Note", &line);
    buffer_free(&line);
}

static void add_certainty(const struct diff *diff, const struct gate *gate, struct paragraphs *out)
{
    struct buffer line = {0};

    headline_add_interval(diff, &line);
    paragraphs_add(out, "Step", &line);
    FOR_EACH(check, gate->checks) {
        gate_report_describe(check, &line);
        paragraphs_add(out, "Gate", &line);
    }
    buffer_free(&line);
}

static void add_row_changes(const struct diff *diff, struct paragraphs *out)
{
    if (diff_has_traces(diff))
        row_sentences_add(diff, out);
}

typedef void section(const struct diff *diff, struct paragraphs *out);

/* The sections that follow the table of causes. */
static section *const explanations[] = {add_changed_findings, add_row_changes, add_lasting_findings,
                                        add_notes};

/* Lays the paragraphs out after an empty line, if there are any, and frees them. */
static void lay_out(struct paragraphs *paragraphs, struct buffer *out)
{
    buffer_add_text(out, paragraphs->list.count ? "\n" : "");
    FOR_EACH(paragraph, paragraphs->list)
        prose_add(out, paragraph->label, &paragraph->text, PROSE_WIDTH);
    paragraphs_free(paragraphs);
}

void comparison_add_text(const struct compared_job jobs[SIDES], const struct gate *gate,
                         const struct table_options *options, struct buffer *out)
{
    struct table_writer writer = table_text_writer(NULL, options, out);
    struct diff diff = diff_new(jobs);
    struct paragraphs paragraphs = {0};
    struct buffer verdict = {0};

    headline_add(&diff, &verdict);
    prose_add_flush(out, &verdict, PROSE_WIDTH);
    add_certainty(&diff, gate, &paragraphs);
    lay_out(&paragraphs, out);
    add_mismatches(&diff, &paragraphs);
    lay_out(&paragraphs, out);
    if (diff.scaling.is_known)
        scaling_report_write_table(&diff, &writer);
    cause_table_write(&diff, &writer);
    for (size_t i = 0; i < LENGTH(explanations); i++) {
        explanations[i](&diff, &paragraphs);
        lay_out(&paragraphs, out);
    }
    totals_add_text(&diff, &writer);
    if (diff_has_traces(&diff))
        row_tables_write(&diff, &writer);
    buffer_free(&verdict);
    diff_free(&diff);
}

static void chart_causes(const struct time_change *time, struct summary_page *page)
{
    summary_page_begin_chart(page,
                             time->causes_are_per_step ? "One GPU's time in the mean step"
                                                       : "One GPU's time in the whole trace",
                             UNIT_NS);
    for (enum side side = BEFORE; time->causes.count > 0 && side < SIDES; side++) {
        summary_page_add_bar(page, side == BEFORE ? "Before" : "After");
        FOR_EACH(change, time->causes)
            summary_page_add_part(page, cause_words(change->cause), cause_name(change->cause),
                                  change->time[side]);
    }
}

void comparison_add_page(const struct compared_job jobs[SIDES], const struct gate *gate,
                         const char *subject, struct buffer *out)
{
    struct diff diff = diff_new(jobs);
    struct paragraphs paragraphs = {0};
    struct buffer verdict = {0};

    headline_add(&diff, &verdict);
    struct summary_page page = summary_page_new(subject, buffer_text(&verdict));
    put_flag(page.root, "failed", gate_outcome(gate) == GATE_FAILS);
    chart_causes(&diff.time, &page);
    add_certainty(&diff, gate, &paragraphs);
    add_mismatches(&diff, &paragraphs);
    for (size_t i = 0; i < LENGTH(explanations); i++)
        explanations[i](&diff, &paragraphs);
    if (diff.scaling.is_known)
        scaling_report_write_table(&diff, &page.tables);
    cause_table_write(&diff, &page.tables);
    totals_write_table(&diff, &page.tables);
    if (diff_has_traces(&diff))
        row_tables_write(&diff, &page.tables);
    summary_page_finish(&page, paragraphs, out);
    buffer_free(&verdict);
    diff_free(&diff);
}

static void put_missing_from(json_object *root, const char *key, const struct compared_job *having,
                             const struct compared_job *lacking)
{
    json_object *list = put(root, key, json_object_new_array());

    FOR_EACH(finding, having->findings->list) {
        if (!side_find(lacking, finding->id))
            put_text(list, NULL, finding->id);
    }
}

static void put_difference(json_object *list, const char *code, const char *message)
{
    json_object *entry = put(list, NULL, json_object_new_object());

    put_text(entry, "code", code);
    put_text(entry, "message", message);
}

static void put_differences(json_object *root, const struct diff *diff)
{
    json_object *list = put(root, "differences", json_object_new_array());
    struct buffer work = {0};

    FOR_EACH(mismatch, diff->mismatches.list)
        put_difference(list, mismatch->code, mismatch->text);
    if (headline_add_work(diff, &work))
        put_difference(list, diff->step_counts_differ ? "step-count" : "call-count",
                       buffer_text(&work));
    buffer_free(&work);
}

void comparison_add_json(const struct compared_job jobs[SIDES], const struct gate *gate, size_t top,
                         struct buffer *out)
{
    json_object *root = memory_checked(json_object_new_object());
    struct table_writer writer = table_json_writer(NULL, top, root);
    const struct compared_job *before = &jobs[BEFORE], *after = &jobs[AFTER];
    struct diff diff = diff_new(jobs);
    struct buffer verdict = {0};

    put_count(root, "schema", 1);
    put_differences(root, &diff);
    headline_add(&diff, &verdict);
    put_text(root, "verdict", buffer_text(&verdict));
    if (!isnan(diff.time.relative.value))
        put_change(put(root, "step", json_object_new_object()), diff.time.relative);
    if (gate->checks.count)
        gate_report_put(root, gate);
    if (diff.scaling.is_known)
        scaling_report_put(root, &diff);
    totals_put(&writer, "before", before);
    totals_put(&writer, "after", after);
    put_missing_from(root, "new_findings", after, before);
    put_missing_from(root, "gone_findings", before, after);
    if (diff.time.causes.count)
        put_text(root, "causes_of", diff.time.causes_are_per_step ? "step" : "trace");
    cause_table_write(&diff, &writer);
    row_tables_write(&diff, &writer);
    put_document(out, root);
    buffer_free(&verdict);
    diff_free(&diff);
}
