/* The report as one HTML file: a page with its data embedded as JSON. web/report lays it out. */
#pragma once

#include "analysis/result/result.h"

struct html;

/* What a served report asks for as it zooms. Times are in nanoseconds. */
struct html_detail {
    struct interval span;
    uint32_t correlation; /* unless 0, only the launches and the GPU work that have this id */
};

/* Feed the job to html_sink(). For a whole page, `detail` is NULL. The job's analysis must keep its
 * evidence (analysis/analysis.h). */
struct html *html_new(const struct html_detail *detail);
struct sink *html_sink(struct html *html);
void html_free(struct html *html);

/* Appends the file. If it is `served`, the page asks its server for detail. */
void html_add_page(struct html *html, const struct result *result, struct tariff tariff,
                   bool served, struct buffer *out);

/* Appends a detail's tracks, causes and readings, as JSON. */
void html_add_detail(struct html *html, const struct result *result, struct buffer *out);

/* Appends a page with no data, which shows its server's progress until there is a report. */
void html_add_waiting_page(struct buffer *out);
