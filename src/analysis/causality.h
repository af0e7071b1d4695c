/* Aligning clocks by collectives leaves an error of microseconds, which can exceed a message's
 * latency. This finds the further shifts after which no message is received before it is sent. */
#pragma once

#include "analysis/result/ranks.h"
#include "base/map.h"

/* Sets `delays` to the nanoseconds to add to each rank's times, by rank. It is left empty if no
 * constant shifts will do, as when the clocks also drift. */
void causality_find_delays(const struct ranks *ranks, struct map *delays);
