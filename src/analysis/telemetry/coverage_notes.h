/* Says what a trace or a log does not cover, so that an empty trace always comes with a reason. */
#pragma once

#include "analysis/result/result.h"

/* Notes that the trace is empty or partial, and why it may be. */
void coverage_note_events(const struct result *result, struct sink *notes);

/* Notes the ranks that are missing. */
void coverage_note_ranks(const struct result *result, struct sink *notes);

/* Sets `unlogged` for each GPU whose rows stop before its log does, and counts that time as a gap
 * in its energy. */
void coverage_find_unlogged(struct result *result);
