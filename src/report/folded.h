/* Stacks in the "folded" form that flame-graph tools read: a line for each, with its frames from
 * the outermost on, and its microseconds. The root says what kind of time that is. */
#pragma once

#include "analysis/result/result.h"

void folded_add(const struct stack_profile *profile, struct buffer *out);
