/* Finds steps in a trace that has no annotations, from a kernel that runs once in each. */
#pragma once

#include "analysis/stats/time_log.h"
#include "timeline/event_names.h"

/* `kernels` has the start of each kernel of one process on one GPU, tagged with its name. Returns
 * the name that marks steps, or NO_NAME. Only the first 262,144 kernels are looked at. */
uint32_t detection_find_marker(const struct time_log *kernels, const struct event_names *names);
