/* The part of the result that keeps each moment's cause, for drawing along a GPU's time. It is
 * empty unless the analysis was asked for it. Times are in nanoseconds. */
#pragma once

#include "analysis/stats/interval.h"
#include "analysis/stats/time_log.h"

struct cause_logs {
    struct spool *spool;
    ARRAY(struct time_log) by_device; /* an entry ends a segment, and its tag is the enum cause */
};

void cause_logs_free(struct cause_logs *logs);

struct cause_segment {
    int64_t duration;
    uint32_t cause;
};

/* The segments that cover a span, end to end. Time outside the trace has CAUSE_NONE. */
struct cause_strip {
    ARRAY(struct cause_segment) segments;
    /* Unless it is 0, the span is cut into bins of this length. The causes in a bin keep their
     * totals, and lose their order. */
    int64_t bin;
};

/* Bins the segments if there are over `limit`. free(segments.at) releases the strip. */
struct cause_strip cause_log_read(const struct time_log *log, struct interval span, size_t limit);
