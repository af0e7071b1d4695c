/* The ranges and calls of one process that may overlap a GPU gap that has not ended yet. */
#pragma once

#include "analysis/stats/interval.h"
#include "base/memory.h"

struct host_span {
    int64_t start, end;
    uint32_t name;
    uint32_t thread;
};

/* Zero it. Spans are added in the order of their starts. */
struct host_spans {
    ARRAY(struct host_span) list;
    size_t prune_at; /* the length at which the caller should next prune the list */
};

/* Drops the spans that ended by `idle_since`, the start of the earliest gap that is still open. If
 * too many are left, it also drops those that are shortest for how long ago they ended. */
void host_spans_prune(struct host_spans *spans, int64_t idle_since, int64_t now);

/* Gives its end to a span that was added with the end TIME_MAX. */
void host_spans_close(struct host_spans *spans, struct host_span closed);

/* Adds each moment of the gap to `time_by_name`, for the innermost span that covers it on `thread`.
 * While that thread is in none, the span that began last on any other thread counts. */
void host_spans_credit(const struct host_spans *spans, struct interval gap, uint32_t thread,
                       int64_t *time_by_name);
