#include "import/traces/trace_span.h"

#include "model/possible_events.h"

enum { CLUSTERS_MAX = 256 };

static bool touch(const struct time_cluster *a, const struct time_cluster *b)
{
    return a->first - TRACE_LONGEST_SILENCE <= b->last &&
           b->first - TRACE_LONGEST_SILENCE <= a->last;
}

void trace_span_add(struct trace_span *span, int64_t time)
{
    struct time_cluster joined = {time, time, 1};
    size_t apart = 0;

    FOR_EACH(cluster, span->clusters) {
        if (touch(cluster, &joined))
            joined = (struct time_cluster){MIN(cluster->first, joined.first),
                                           MAX(cluster->last, joined.last),
                                           cluster->count + joined.count};
        else
            span->clusters.at[apart++] = *cluster;
    }
    span->clusters.count = MIN(apart, CLUSTERS_MAX - 1);
    ARRAY_PUSH(span->clusters, joined);
}

struct time_cluster trace_span_largest(const struct trace_span *span)
{
    struct time_cluster largest = {0};

    FOR_EACH(cluster, span->clusters) {
        if (cluster->count > largest.count ||
            (cluster->count == largest.count && cluster->first > largest.first))
            largest = *cluster;
    }
    return largest;
}

void trace_span_free(struct trace_span *span)
{
    free(span->clusters.at);
}
