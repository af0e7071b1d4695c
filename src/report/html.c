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
    struct tracks tracks;
    struct timeline *timeline;
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    sink_fact(timeline_sink(((struct html *)sink)->timeline), fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct html *html = (struct html *)sink;
    struct samples within =
        samples_within(samples, html->span.start - MARGIN, html->span.end + MARGIN);

    sink_samples(timeline_sink(html->timeline), &within);
}

static void take_events(struct sink *sink, const struct events *events)
{
    sink_events(&((struct html *)sink)->tracks.sink, events);
}

struct html *html_new(struct interval span)
{
    struct html *html = memory_new(sizeof *html);

    *html = (struct html){
        {take_fact, take_samples, take_events, NULL}, span, .timeline = timeline_new(HTML_METRICS)};
    tracks_init(&html->tracks, span, span.end == TIME_MAX ? PAGE_SLICES : DETAIL_SLICES);
    return html;
}

struct sink *html_sink(struct html *html)
{
    return &html->sink;
}

void html_free(struct html *html)
{
    tracks_free(&html->tracks);
    timeline_free(html->timeline);
    free(html);
}

static json_object *describe_span(struct html *html, const struct summary *summary, size_t width)
{
    json_object *root = memory_checked(json_object_new_object());
    struct interval span = {MAX(html->span.start, summary->start),
                            MIN(html->span.end, MAX(summary->end, 0))};

    span.end = MAX(span.end, span.start + 1);
    put_seconds(root, "from_s", span.start - summary_origin(summary));
    put_seconds(root, "to_s", span.end - summary_origin(summary));
    html_put_readings(root, summary, html->timeline, span);
    html_put_tracks(root, summary, &html->tracks, width);
    return root;
}

static void put_tables(json_object *root, const struct summary *summary, size_t name_width)
{
    struct table_writer writer =
        table_html_writer(summary, name_width, put(root, "tables", json_object_new_array()));

    device_table_write_gpus(&writer);
    device_table_write_busy(&writer);
    tables_write(&writer);
    message_table_put_matrix(root, summary);
}

static void put_heading(json_object *root, const struct summary *summary)
{
    struct paragraphs facts = job_text_facts(summary);
    struct buffer subject = {0};

    job_text_add_subject(summary, SUBJECT_WIDTH, &subject);
    put_text(root, "subject", buffer_text(&subject));
    json_object *list = put(root, "facts", json_object_new_array());
    FOR_EACH(fact, facts.list)
        put_text(list, NULL, buffer_text(&fact->text));
    buffer_free(&subject);
    paragraphs_free(&facts);
}

static void put_totals(json_object *root, const struct summary *summary, struct tariff tariff)
{
    struct paragraphs totals = job_text_totals(summary, tariff);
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

void html_add_page(struct html *html, const struct summary *summary, struct tariff tariff,
                   bool served, struct buffer *out)
{
    const char *place = strstr(blank_page, "id=\"data\">null") + strlen("id=\"data\">");
    size_t start = out->size + (size_t)(place - blank_page);

    buffer_add(out, blank_page, (size_t)(place - blank_page));
    /* Halves the names and the slices until the data fits. */
    for (size_t width = NAME_WIDTH;; width /= 2) {
        json_object *root = describe_span(html, summary, width);
        put_flag(root, "served", served);
        put_flag(root, "can_give_all_clear", summary->findings.all_clear);
        put_heading(root, summary);
        put_totals(root, summary, tariff);
        report_json_findings(root, summary);
        report_json_device_labels(root, summary);
        put_tables(root, summary, width);
        out->size = start;
        add_as_script(out, memory_checked((void *)json_object_to_json_string_ext(
                               root, JSON_C_TO_STRING_PLAIN)));
        json_object_put(root);
        if (out->size - start <= DATA_MAX || width < 16)
            break;
        tracks_coarsen(&html->tracks, html->tracks.marks.count / 2);
    }
    buffer_add_text(out, place + strlen("null"));
}

void html_add_detail(struct html *html, const struct summary *summary, struct buffer *out)
{
    put_document(out, describe_span(html, summary, NAME_WIDTH));
}
