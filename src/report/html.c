#include "report/html.h"

#include <string.h>

#include "base/embed.h"
#include "report/device_table.h"
#include "report/html_parts.h"
#include "report/job_text.h"
#include "report/json.h"
#include "report/message_table.h"
#include "report/table_html.h"
#include "report/tables.h"

EMBED(blank_page, GPUWHY_PAGE);

/* Readings just outside the span are kept too, so that a chart's line reaches its edges. */
#define MARGIN (2 * SECOND)

enum {
    PAGE_SLICES = 160000,
    DETAIL_SLICES = 50000,
    NAME_WIDTH = 300,
    DATA_MAX = 9000000,
};

struct html {
    struct sink sink;
    struct interval span;
    struct track_view tracks;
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
    sink_events(&((struct html *)sink)->tracks.sink, events);
}

struct html *html_new(struct interval span)
{
    struct html *html = memory_new(sizeof *html);

    *html = (struct html){{take_fact, take_samples, take_events, NULL},
                          span,
                          .charts = chart_series_new(HTML_METRICS)};
    track_view_init(&html->tracks, span, span.end == TIME_MAX ? PAGE_SLICES : DETAIL_SLICES);
    return html;
}

struct sink *html_sink(struct html *html)
{
    return &html->sink;
}

void html_free(struct html *html)
{
    track_view_free(&html->tracks);
    chart_series_free(html->charts);
    free(html);
}

static json_object *describe_span(struct html *html, const struct result *result, size_t width)
{
    json_object *root = memory_checked(json_object_new_object());
    struct interval span = {MAX(html->span.start, result->telemetry.start),
                            MIN(html->span.end, MAX(result->telemetry.end, 0))};

    span.end = MAX(span.end, span.start + 1);
    put_seconds(root, "from_s", span.start - result_origin(result));
    put_seconds(root, "to_s", span.end - result_origin(result));
    html_put_readings(root, result, html->charts, span);
    html_put_tracks(root, result, &html->tracks, width);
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

static void put_heading(json_object *root, const struct result *result)
{
    struct paragraphs facts = job_text_facts(result);
    struct buffer subject = {0};

    job_text_add_subject(result, SUBJECT_WIDTH, &subject);
    put_text(root, "subject", buffer_text(&subject));
    json_object *list = put(root, "facts", json_object_new_array());
    FOR_EACH(fact, facts.list)
        put_text(list, NULL, buffer_text(&fact->text));
    buffer_free(&subject);
    paragraphs_free(&facts);
}

static void put_totals(json_object *root, const struct result *result, struct tariff tariff)
{
    struct paragraphs totals = job_text_totals(result, tariff);
    json_object *list = put(root, "totals", json_object_new_array());

    FOR_EACH(paragraph, totals.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "label", paragraph->label);
        put_text(entry, "text", buffer_text(&paragraph->text));
    }
    paragraphs_free(&totals);
}

/* Only "</" and "<!" mean anything inside a script element. */
static void add_as_script(struct buffer *out, const char *json)
{
    for (const char *at = json; *at; at++) {
        if (*at == '<' && (at[1] == '/' || at[1] == '!' || at[1] == '\\'))
            buffer_add_text(out, "\\u003c");
        else
            buffer_add_char(out, *at);
    }
}

void html_add_page(struct html *html, const struct result *result, struct tariff tariff,
                   bool served, struct buffer *out)
{
    const char *place = strstr(blank_page, "id=\"data\">null") + strlen("id=\"data\">");
    size_t start = out->size + (size_t)(place - blank_page);

    buffer_add(out, blank_page, (size_t)(place - blank_page));
    /* Halves the names and the slices until the data fits. */
    for (size_t width = NAME_WIDTH;; width /= 2) {
        json_object *root = describe_span(html, result, width);
        put_flag(root, "served", served);
        put_flag(root, "can_give_all_clear", result->findings.all_clear);
        put_text(root, "verdict",
                 result_traced_gpus(result) || findings_tell_of_death(&result->findings)
                     ? result->findings.verdict
                     : "");
        put_heading(root, result);
        put_totals(root, result, tariff);
        report_json_findings(root, result);
        report_json_device_labels(root, result);
        put_tables(root, result, width);
        out->size = start;
        add_as_script(out, memory_checked((void *)json_object_to_json_string_ext(
                               root, JSON_C_TO_STRING_PLAIN)));
        json_object_put(root);
        if (out->size - start <= DATA_MAX || width < 16)
            break;
        track_view_coarsen(&html->tracks, html->tracks.slices.count / 2);
    }
    buffer_add_text(out, place + strlen("null"));
}

void html_add_detail(struct html *html, const struct result *result, struct buffer *out)
{
    put_document(out, describe_span(html, result, NAME_WIDTH));
}
