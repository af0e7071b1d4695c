/* Two summaries side by side, for a terminal and for programs. */
#pragma once

#include "report/tables.h"

void comparison_add_text(const struct summary *before, const struct summary *after,
                         const struct table_options *options, struct buffer *out);

/* `top` is the rows in each table, or 0 for all. */
void comparison_add_json(const struct summary *before, const struct summary *after, size_t top,
                         struct buffer *out);
