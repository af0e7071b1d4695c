/* The recorder's side of one probe's shared memory: it follows the threads' chains of chunks, as
 * probe/layout.h describes, and has their records transcribed. */
#pragma once

#include "record/transcript.h"

struct region;

/* Maps the memory. NULL if it is not what a probe sends. `rank` stands if the probe knows none. */
struct region *region_new(struct transcript_office *office, int memfd, int pid, const char *name,
                          int rank);

enum region_pace { REGION_QUIET, REGION_BUSY, REGION_BEHIND };

/* Reads a few chunks of each thread, so that all keep in step. */
enum region_pace region_drain(struct region *region);

void region_announce(struct region *region);

/* Whatever was not drained is given up. */
void region_close(struct region *region, int64_t time);
