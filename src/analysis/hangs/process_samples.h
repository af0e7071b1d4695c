/* Reads from a process's stack samples whether it works, waits or is stopped, and where. */
#pragma once

#include "analysis/hangs/process_progress.h"

/* Call it after process_progress_add() of the same sample. */
void process_samples_add(struct process_progress *process, const struct progress_event *sample);
