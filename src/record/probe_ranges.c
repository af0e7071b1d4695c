#include "record/probe_ranges.h"

enum { DEPTH_MAX = 1 << 14, UNMATCHED_MAX = 1 << 18 };

static inline void emit_range(struct probe_output *output, const struct open_range *range,
                              int64_t end, unsigned flags)
{
    struct event event = event_make(EVENT_RANGE, range->start, end);

    event.track = range->thread;
    event.flags = (uint16_t)(flags | (range->announced ? EVENT_CLOSES : 0));
    event.arguments = probe_output_add_payload(output, range->payload);
    probe_output_emit(output, &event, range->name);
}

static inline void close_range(struct probe_output *output, const struct open_range *range,
                               int64_t end, unsigned flags)
{
    if (range->name)
        emit_range(output, range, end, flags);
    probe_name_release(range->name);
}

static void announce(struct probe_output *output, struct open_range *range)
{
    if (range->name && !range->announced)
        emit_range(output, range, range->start, EVENT_OPENS);
    range->announced = true;
}

static struct open_range keep(const struct probe_output *output, struct open_range range)
{
    bool is_wanted = decoder_context_wants(output->context, range.start);

    range.name = probe_name_hold(is_wanted ? range.name : NULL);
    return range;
}

void range_stack_push(struct range_stack *stack, struct probe_output *output,
                      struct open_range range)
{
    if (stack->open.count < DEPTH_MAX && !stack->too_deep[range.domain]) {
        ARRAY_PUSH(stack->open, keep(output, range));
        return;
    }
    stack->too_deep[range.domain]++;
    output->context->lost += range.name != NULL;
}

void range_stack_pop(struct range_stack *stack, struct probe_output *output, unsigned domain,
                     int64_t time)
{
    struct open_range *open = stack->open.at;
    size_t at = stack->open.count;

    if (stack->too_deep[domain]) {
        stack->too_deep[domain]--;
        return;
    }
    while (at > 0 && open[at - 1].domain != domain)
        at--;
    if (at == 0) {
        /* With no gap, the push was in the parent of a fork. */
        output->context->lost += stack->gapped;
        return;
    }
    close_range(output, &open[at - 1], time, 0);
    for (; at < stack->open.count; at++)
        open[at - 1] = open[at];
    stack->open.count--;
}

void range_stack_forget(struct range_stack *stack)
{
    FOR_EACH(range, stack->open)
        probe_name_release(range->name);
    stack->open.count = 0;
    stack->gapped = true;
    memset(stack->too_deep, 0, sizeof stack->too_deep);
}

void range_stack_announce(struct range_stack *stack, struct probe_output *output)
{
    FOR_EACH(range, stack->open)
        announce(output, range);
}

void range_stack_close(struct range_stack *stack, struct probe_output *output, int64_t time)
{
    while (stack->open.count > 0)
        close_range(output, &stack->open.at[--stack->open.count], time, EVENT_UNFINISHED);
    free(stack->open.at);
}

void range_endpoints_add(struct range_endpoints *endpoints, struct probe_output *output,
                         struct range_endpoint endpoint)
{
    const int64_t *found = map_find(&endpoints->by_id, endpoint.id);

    endpoint.range = keep(output, endpoint.range);
    if (!found && endpoints->unmatched.count >= UNMATCHED_MAX) {
        output->context->lost += !endpoint.is_end;
        probe_name_release(endpoint.range.name);
    } else if (!found) {
        *map_get_or_add(&endpoints->by_id, endpoint.id) = (int64_t)endpoints->unmatched.count;
        ARRAY_PUSH(endpoints->unmatched, endpoint);
    } else {
        struct range_endpoint *other = &endpoints->unmatched.at[*found];
        const struct range_endpoint *start = endpoint.is_end ? other : &endpoint,
                                    *end = endpoint.is_end ? &endpoint : other;
        close_range(output, &start->range, end->range.start, 0);
        probe_name_release(end->range.name);
        *other = endpoints->unmatched.at[--endpoints->unmatched.count];
        *map_get_or_add(&endpoints->by_id, other->id) = other - endpoints->unmatched.at;
        map_remove(&endpoints->by_id, endpoint.id);
    }
}

void range_endpoints_announce(struct range_endpoints *endpoints, struct probe_output *output)
{
    FOR_EACH(endpoint, endpoints->unmatched)
        announce(output, &endpoint->range);
}

void range_endpoints_close(struct range_endpoints *endpoints, struct probe_output *output,
                           int64_t time)
{
    FOR_EACH(endpoint, endpoints->unmatched)
        close_range(output, &endpoint->range, MAX(time, endpoint->range.start), EVENT_UNFINISHED);
    free(endpoints->unmatched.at);
    map_free(&endpoints->by_id);
}
