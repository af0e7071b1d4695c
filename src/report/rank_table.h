/* The ranks of a job side by side, and who sent to whom. */
#pragma once

#include "analysis/summary.h"

/* Adds nothing unless several ranks have events. `top` limits a long list; 0 is all. */
void rank_table_add(const struct summary *summary, size_t top, struct buffer *out);
