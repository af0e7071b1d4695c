/* The summary for a person at a terminal. */
#pragma once

#include "analysis/summary.h"

/* Notes whose codes are in `already_told`, which may be NULL, are left out. */
void report_text(const struct summary *summary, struct tariff tariff, const char *already_told,
                 struct buffer *out);

/* Who is on which GPU, and the findings. */
void report_check(const struct summary *summary, struct buffer *out);

/* What was recorded, in a few words: the command, or the kind of log. */
void report_subject(const struct summary *summary, size_t width, struct buffer *out);

/* The first line, with no end. */
void report_heading(const struct summary *summary, struct buffer *out);

/* The paragraphs on energy, cost, the job, the host and what was lost. */
void report_totals(const struct summary *summary, struct tariff tariff, size_t width,
                   struct buffer *out);
