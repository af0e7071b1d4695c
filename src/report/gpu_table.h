/* The table of GPUs at the head of the text summary. */
#pragma once

#include "analysis/summary.h"

/* Adds nothing if there are no GPUs. */
void gpu_table_add(const struct summary *summary, struct buffer *out);

/* Where the time of each GPU in a trace went. Communication and copies count while nothing hides
 * them. */
void gpu_table_add_busy(const struct summary *summary, struct buffer *out);
