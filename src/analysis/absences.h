/* Notes on what a trace lacks. An empty trace is never silent. */
#pragma once

#include "analysis/summary.h"

void absences_note_events(struct summary *summary);
void absences_note_ranks(struct summary *summary);
