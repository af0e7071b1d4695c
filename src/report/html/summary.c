#include "report/html/summary.h"

#include "base/embed.h"
#include "base/text.h"
#include "model/event.h"
#include "report/table_html.h"

EMBED(blank_summary, GPUWHY_PAGE);

struct summary_page summary_page_new(const char *subject, const char *verdict)
{
    json_object *root = memory_checked(json_object_new_object());
    struct buffer text = {0};

    text_add_printable(&text, subject, SIZE_MAX);
    put_text(root, "subject", buffer_text(&text));
    put_text(root, "verdict", verdict);
    put(root, "bars", json_object_new_array());
    buffer_free(&text);
    return (struct summary_page){
        root,
        table_html_writer(NULL, EVENT_NAME_MAX, put(root, "tables", json_object_new_array()))};
}

void summary_page_begin_chart(struct summary_page *page, const char *title, enum table_unit unit)
{
    put_text(page->root, "chart_title", title);
    put_text(page->root, "chart_unit", table_unit_name(unit));
}

void summary_page_add_bar(struct summary_page *page, const char *label)
{
    json_object *bar =
        put(json_object_object_get(page->root, "bars"), NULL, json_object_new_object());

    put(bar, "label", json_object_new_string(label));
    put(bar, "parts", json_object_new_array());
}

void summary_page_add_part(struct summary_page *page, const char *words, const char *colour,
                           double value)
{
    json_object *bars = json_object_object_get(page->root, "bars"),
                *bar = json_object_array_get_idx(bars, json_object_array_length(bars) - 1);

    if (!(value > 0))
        return;
    json_object *part = put(json_object_object_get(bar, "parts"), NULL, json_object_new_object());
    put_text(part, "words", words);
    put_text(part, "colour", colour);
    put_number(part, "value", value);
}

void summary_page_finish(struct summary_page *page, struct paragraphs paragraphs,
                         struct buffer *out)
{
    page_put_paragraphs(page->root, "paragraphs", paragraphs);
    page_add(blank_summary, page->root, out);
}
