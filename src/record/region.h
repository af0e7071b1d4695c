/* Reads the shared memory region of one process's probe. It follows each thread's chain of chunks,
 * as probe/core/layout.h describes, passes the records to a decoder, and returns the chunks for
 * reuse.
 */
#pragma once

#include "record/probe_decoder.h"

struct region;

/* Maps the memory. Returns NULL if `memfd` is not a probe's or cannot be mapped. `rank` is used if
 * the probe reports none. */
struct region *region_new(struct decoder_context *context, int memfd, int pid, const char *name,
                          int rank);

/* How much a drain found: no full chunk, some, or more than it could take at once. */
enum region_pace { REGION_QUIET, REGION_BUSY, REGION_BEHIND };

/* Reads a few chunks of each thread, so that a busy thread does not starve the others. */
enum region_pace region_drain(struct region *region);

/* See probe_decoder_announce(). */
void region_announce(struct region *region);

/* See probe_decoder_report_calls(). */
void region_report_calls(struct region *region);

/* Ends open ranges at `time`, and frees the region. Records that were not drained are dropped. */
void region_close(struct region *region, int64_t time);
