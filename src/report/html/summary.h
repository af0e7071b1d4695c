/* The page of `diff` or `jobs`: a verdict, paragraphs, a chart of stacked bars, and tables.
 * web/summary.ts lays it out. */
#pragma once

#include "report/data_table.h"
#include "report/html/page.h"

struct summary_page {
    json_object *root;
    struct table_writer tables;
};

struct summary_page summary_page_new(const char *subject, const char *verdict);

/* `unit` is that of the bars' parts. */
void summary_page_begin_chart(struct summary_page *page, const char *title, enum table_unit unit);
void summary_page_add_bar(struct summary_page *page, const char *label);

/* Adds to the last bar. `colour` is a cause's name, or another name in web/common/causes.ts. */
void summary_page_add_part(struct summary_page *page, const char *words, const char *colour,
                           double value);

/* Appends the file, and frees the page and the paragraphs. */
void summary_page_finish(struct summary_page *page, struct paragraphs paragraphs,
                         struct buffer *out);
