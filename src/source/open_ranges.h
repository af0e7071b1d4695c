/* The ranges that a file opens and never closes, as when its recorder was killed.
 *
 * The label of the block that closes a range covers all of the range, so a reader that skips blocks
 * by time finds every range that encloses its span, except those that never close. */
#pragma once

#include "base/map.h"
#include "source/filter.h"

/* Zero it. */
struct open_ranges {
    struct map starts_by_key;
    ARRAY(int64_t) starts; /* in order, after open_ranges_finish() */
};

/* Takes the file's events in their order. */
void open_ranges_add(struct open_ranges *ranges, const struct events *events);
void open_ranges_finish(struct open_ranges *ranges);

/* Whether a range that never closes starts between these times, inclusive. */
bool open_ranges_start_within(const struct open_ranges *ranges, int64_t first, int64_t last);

void open_ranges_free(struct open_ranges *ranges);

/* A sink that adds EVENT_UNFINISHED to the events that open those ranges, for time_filter.h. */
struct range_marker {
    struct filter filter;
    const struct open_ranges *ranges;
};

/* Returns the sink to use, which is `out` if there are no such ranges. */
struct sink *range_marker_init(struct range_marker *marker, const struct open_ranges *ranges,
                               struct sink *out);
