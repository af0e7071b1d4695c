/* Notes on what a trace or a log lacks. An empty trace is never silent. */
#pragma once

#include "analysis/summary.h"

/* Whether some process's CUDA work went on, or may have, with no trace. What looks idle is then
 * unknown. */
bool absences_hide_work(const struct summary *summary);

void absences_note_events(struct summary *summary);
void absences_note_ranks(struct summary *summary);

/* Sets `unlogged` for each GPU whose rows stop before its log does, and counts that as a gap. */
void absences_find_unlogged(struct summary *summary);
