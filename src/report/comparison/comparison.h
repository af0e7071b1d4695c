/* The output of `gpuwhy diff`: two jobs side by side, as text, a page or JSON. */
#pragma once

#include "analysis/diff/gate.h"
#include "report/table_text.h"

/* The gate must have been judged, and may have no checks. */
void comparison_add_text(const struct compared_job jobs[SIDES], const struct gate *gate,
                         const struct table_options *options, struct buffer *out);

/* `subject` names the two jobs. */
void comparison_add_page(const struct compared_job jobs[SIDES], const struct gate *gate,
                         const char *subject, struct buffer *out);

/* `top` is the number of rows in each table, or 0 for all. */
void comparison_add_json(const struct compared_job jobs[SIDES], const struct gate *gate, size_t top,
                         struct buffer *out);
