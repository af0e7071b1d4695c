/* Finds when a trace begins and ends, though some of its times may be from another clock. Times are
 * clustered wherever there is no long silence between them, and the largest cluster is the trace.
 */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct time_cluster {
    int64_t first, last;
    int64_t count;
};

/* Zero it. */
struct trace_span {
    ARRAY(struct time_cluster) clusters;
};

void trace_span_add(struct trace_span *span, int64_t time);

/* The cluster with the most times, or the later of two. It is all zeros if there was no time. */
struct time_cluster trace_span_largest(const struct trace_span *span);

void trace_span_free(struct trace_span *span);
