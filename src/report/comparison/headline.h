/* The sentences that open a comparison of two jobs. */
#pragma once

#include "analysis/diff/diff.h"

/* Appends how the time changed and, if that is known, why. */
void headline_add(const struct diff *diff, struct buffer *out);

/* Appends the change of the median step with its confidence interval, if it has one. */
void headline_add_interval(const struct diff *diff, struct buffer *out);

/* Appends a sentence if the traces hold different amounts of work, and returns whether it did. */
bool headline_add_work(const struct diff *diff, struct buffer *out);
