#include "report/html/report.h"

#include "base/embed.h"
#include "base/text.h"
#include "report/account_json.h"
#include "report/device_table.h"
#include "report/html/parts.h"
#include "report/job_text.h"
#include "report/json.h"
#include "report/message_table.h"
#include "report/table_html.h"
#include "report/tables.h"

EMBED(blank_report, GPUWHY_PAGE);

/* Readings just outside the span are kept too, so that a chart's line reaches its edges. */
#define MARGIN (2 * SECOND)

enum {
    PAGE_BYTES_MAX = 9500000,
    WHOLE_NAME_TRIES = 3, /* to fit a page by merging events alone */
    NAME_WIDTH_FIRST_CUT = 2048,
    NAME_WIDTH_LEAST = 16,
};

/* How many slices of each sort, and segments of causes, are kept. */
struct budget {
    size_t work, host_stacks, segments;
};

static const struct budget page_budget = {160000, 60000, 100000},
                           detail_budget = {30000, 15000, 30000};

struct html {
    struct sink sink;
    struct interval span;
    struct track_view work, host_stacks;
    size_t segments;
    struct chart_series *charts;
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    sink_fact(chart_series_sink(((struct html *)sink)->charts), fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct html *html = (struct html *)sink;
    struct samples within =
        samples_within(samples, html->span.start - MARGIN, html->span.end + MARGIN);

    sink_samples(chart_series_sink(html->charts), &within);
}

static void take_events(struct sink *sink, const struct events *events)
{
    sink_events(&((struct html *)sink)->work.sink, events);
    sink_events(&((struct html *)sink)->host_stacks.sink, events);
}

struct html *html_new(const struct html_detail *detail)
{
    struct html *html = memory_new(sizeof *html);
    struct budget budget = detail ? detail_budget : page_budget;
    struct track_choice choice = {detail ? detail->span : (struct interval){0, TIME_MAX},
                                  .correlation = detail ? detail->correlation : 0};

    *html = (struct html){{take_fact, take_samples, take_events, NULL},
                          choice.span,
                          .segments = budget.segments,
                          .charts = chart_series_new(HTML_METRICS)};
    track_view_init(&html->work, choice, budget.work);
    choice.host_stacks = true;
    track_view_init(&html->host_stacks, choice, budget.host_stacks);
    return html;
}

struct sink *html_sink(struct html *html)
{
    return &html->sink;
}

void html_free(struct html *html)
{
    track_view_free(&html->work);
    track_view_free(&html->host_stacks);
    chart_series_free(html->charts);
    free(html);
}

static json_object *describe_span(struct html *html, const struct result *result, size_t width)
{
    json_object *root = memory_checked(json_object_new_object());
    struct interval span = {MAX(html->span.start, MAX(result->telemetry.start, 0)),
                            MIN(html->span.end, MAX(result->telemetry.end, result->hang.when.end))};

    span.end = MAX(span.end, span.start + 1);
    put_seconds(root, "from_s", span.start - result_origin(result));
    put_seconds(root, "to_s", span.end - result_origin(result));
    html_put_readings(root, result, html->charts, span);
    html_put_timeline(root, "timeline", result, &html->work, width);
    html_put_timeline(root, "host_stacks", result, &html->host_stacks, width);
    html_put_strips(root, result, span, html->segments);
    return root;
}

static void put_tables(json_object *root, const struct result *result, size_t name_width)
{
    struct table_writer writer =
        table_html_writer(result, name_width, put(root, "tables", json_object_new_array()));

    device_table_write_gpus(&writer);
    device_table_write_busy(&writer);
    tables_write(&writer);
    message_table_put_matrix(root, result);
}

static json_object *describe_job(struct html *html, const struct result *result,
                                 struct tariff tariff, size_t width)
{
    json_object *root = describe_span(html, result, width);
    struct buffer subject = {0};

    job_text_add_subject(result, SIZE_MAX, &subject);
    put_text(root, "subject", buffer_text(&subject));
    buffer_free(&subject);
    page_put_paragraphs(root, "facts", job_text_facts(result));
    page_put_paragraphs(root, "totals", job_text_totals(result, tariff));
    account_json_put(root, result);
    html_put_answer(root, result);
    report_json_findings(root, result);
    report_json_device_labels(root, result);
    html_put_ranks(root, result);
    html_put_flame_graph(root, &result->accounts.paths, width);
    html_put_roofline(root, result);
    put_tables(root, result, width);
    return root;
}

/* Until the page fits, it merges more events. If that is not soon enough, it cuts names too. */
void html_add_page(struct html *html, const struct result *result, struct tariff tariff,
                   bool served, struct buffer *out)
{
    size_t start = out->size, width = EVENT_NAME_MAX;

    for (int tries = 1;; tries++) {
        json_object *root = describe_job(html, result, tariff, width);
        put_flag(root, "served", served);
        out->size = start;
        page_add(blank_report, root, out);
        if (out->size - start <= PAGE_BYTES_MAX || width <= NAME_WIDTH_LEAST)
            break;
        track_view_coarsen(&html->work, html->work.slices.count / 3 * 2);
        track_view_coarsen(&html->host_stacks, html->host_stacks.slices.count / 2);
        html->segments /= 2;
        width = tries < WHOLE_NAME_TRIES ? width : MIN(width / 2, NAME_WIDTH_FIRST_CUT);
    }
}

void html_add_detail(struct html *html, const struct result *result, struct buffer *out)
{
    json_object *root = describe_span(html, result, EVENT_NAME_MAX);

    buffer_add_text(
        out, memory_checked((void *)json_object_to_json_string_ext(root, JSON_C_TO_STRING_PLAIN)));
    json_object_put(root);
}

void html_add_waiting_page(struct buffer *out)
{
    buffer_add(out, blank_report, EMBEDDED_SIZE(blank_report));
}
