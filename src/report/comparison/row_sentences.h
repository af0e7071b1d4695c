/* The kernels and operators that changed most between two jobs, in words. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/paragraphs.h"

/* Says of each whether it has more calls, or slower ones. Adds nothing for small changes. */
void row_sentences_add(const struct diff *diff, struct paragraphs *out);
