/* The recent ranges and calls of one process, from which a GPU's idle gap is credited to what the
 * host was doing. */
#pragma once

#include "analysis/stats/interval.h"
#include "base/map.h"
#include "base/memory.h"

struct host_span {
    int64_t start, end;
    uint32_t name;
    uint32_t thread;
};

/* Zero it. Spans are added in the order of their starts. */
struct host_spans {
    ARRAY(struct host_span) list;
};

/* Drops the spans that have ended by `time`. */
void host_spans_drop_until(struct host_spans *spans, int64_t time);

/* Sets the end of a span that was added while open, with the end TIME_MAX. */
void host_spans_close(struct host_spans *spans, struct host_span closed);

/* Adds each moment of the gap to `time_by_name`, for the innermost span that covers it on `thread`.
 * While that thread is in none, the span that began last on any other thread counts. */
void host_spans_credit(const struct host_spans *spans, struct interval gap, uint32_t thread,
                       struct map *time_by_name);
