/* Says what is going on now, by replaying the window's last minute of samples into the analysis.
 * Hangs and trends come from the job's history. Other rules that need events find nothing. */
#pragma once

#include "live/window.h"

/* Replaces the window's result, if that is 2 s old and the job has not finished. */
void live_analysis_update(struct window *window);
