#include "analysis/events/host_spans.h"

#include "analysis/stats/sums.h"
#include "base/clock.h"

void host_spans_drop_until(struct host_spans *spans, int64_t time)
{
    size_t kept = 0;

    FOR_EACH(span, spans->list) {
        if (span->end > time)
            spans->list.at[kept++] = *span;
    }
    spans->list.count = kept;
}

void host_spans_close(struct host_spans *spans, struct host_span closed)
{
    for (size_t at = spans->list.count; at-- > 0;) {
        struct host_span *span = &spans->list.at[at];
        if (span->end == TIME_MAX && span->start == closed.start && span->name == closed.name &&
            span->thread == closed.thread) {
            span->end = closed.end;
            return;
        }
    }
}

/* The spans that have begun, the latest on top. Those that have ended are popped when they surface.
 */
struct span_stack {
    ARRAY(const struct host_span *) spans;
};

static const struct host_span *top_at(struct span_stack *stack, int64_t time)
{
    while (stack->spans.count > 0 && stack->spans.at[stack->spans.count - 1]->end <= time)
        stack->spans.count--;
    return stack->spans.count > 0 ? stack->spans.at[stack->spans.count - 1] : NULL;
}

/* No span begins within `part`. */
static void credit_part(struct span_stack *own, struct span_stack *others, struct interval part,
                        struct map *time_by_name)
{
    for (int64_t now = part.start, until; now < part.end; now = until) {
        const struct host_span *innermost = top_at(own, now);
        innermost = innermost ? innermost : top_at(others, now);
        if (!innermost)
            return;
        until = MIN(innermost->end, part.end);
        add_saturating(map_get_or_add(time_by_name, innermost->name), until - now);
    }
}

void host_spans_credit(const struct host_spans *spans, struct interval gap, uint32_t thread,
                       struct map *time_by_name)
{
    struct span_stack own = {0}, others = {0};
    int64_t now = gap.start;

    FOR_EACH(span, spans->list) {
        if (span->end <= gap.start || span->start >= gap.end)
            continue;
        credit_part(&own, &others, (struct interval){now, span->start}, time_by_name);
        now = MAX(now, span->start);
        struct span_stack *stack = span->thread == thread ? &own : &others;
        ARRAY_PUSH(stack->spans, span);
    }
    credit_part(&own, &others, (struct interval){now, gap.end}, time_by_name);
    free((void *)own.spans.at);
    free((void *)others.spans.at);
}
