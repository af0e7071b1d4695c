/* A sink that passes on a span of a job: the samples in it, and the events that begin in it. A
 * range that is open when the span begins stays as context, clipped to the span. A range that never
 * closes stays only if open_ranges.h has marked it. */
#pragma once

#include "source/filter.h"
#include "source/options.h"

/* A selection's span, on the merged job's clock. It covers all time until it is `placed`, by the
 * first job fact whose start is known. */
struct time_span {
    struct selection selection;
    bool placed;
    int64_t job_start;
    int64_t from, to;
    int64_t last_sample; /* the latest that the filter has seen, in the span or not */
};

struct time_span time_span_new(struct selection selection);

struct time_filter {
    struct filter filter;
    struct time_span *span; /* only job facts and samples change it */
};

/* Returns the sink to use, which is `out` if the span leaves nothing out. */
struct sink *time_filter_init(struct time_filter *filter, struct time_span *span, struct sink *out);
