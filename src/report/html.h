/* The report as one HTML file. web/report.ts draws it, and declares the form of its data. */
#pragma once

#include "analysis/summary.h"

struct html;

/* Keeps what it needs of a span of the job. */
struct html *html_new(struct interval span);
struct sink *html_sink(struct html *html);
void html_free(struct html *html);

/* A page that is `served` asks for more detail as it zooms. */
void html_add_page(struct html *html, const struct summary *summary, struct tariff tariff,
                   bool served, struct buffer *out);

/* That detail: only the span's tracks and readings, as JSON. */
void html_add_detail(struct html *html, const struct summary *summary, struct buffer *out);
