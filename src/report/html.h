/* The report as one HTML file: a page with its data embedded as JSON. web/report.ts declares that
 * data, and lays it out. */
#pragma once

#include "analysis/result/result.h"

struct html;

/* Feed the job to html_sink(), which keeps the readings and events within `span`, in
 * nanoseconds. */
struct html *html_new(struct interval span);
struct sink *html_sink(struct html *html);
void html_free(struct html *html);

/* Appends the file. If it is `served`, the page asks its server for more detail as it zooms. */
void html_add_page(struct html *html, const struct result *result, struct tariff tariff,
                   bool served, struct buffer *out);

/* Appends the answer to such a request: the span's tracks and readings, as JSON. */
void html_add_detail(struct html *html, const struct result *result, struct buffer *out);
