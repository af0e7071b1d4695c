#include "source/open_ranges.h"

#include "base/clock.h"
#include "base/text.h"

static uint64_t key_of(const struct events *events, const struct event *event)
{
    uint64_t place = (map_key(event->pid, event->track) * 1021 + (uint32_t)event->rank) *
                     UINT64_C(0x9e3779b97f4a7c15);

    return text_hash(place + (uint64_t)event->start, events->names[event->name]) >> 1;
}

void open_ranges_add(struct open_ranges *ranges, const struct events *events)
{
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->flags & EVENT_OPENS)
            *map_get_or_add(&ranges->starts_by_key, key_of(events, event)) = event->start;
        else if (event->flags & EVENT_CLOSES)
            map_remove(&ranges->starts_by_key, key_of(events, event));
    }
}

void open_ranges_finish(struct open_ranges *ranges)
{
    uint64_t key;
    int64_t start;

    ranges->starts.count = 0;
    ARRAY_RESERVE(ranges->starts, ranges->starts_by_key.count);
    for (size_t cursor = 0; map_next(&ranges->starts_by_key, &cursor, &key, &start);)
        ARRAY_PUSH(ranges->starts, start);
    qsort(ranges->starts.at, ranges->starts.count, sizeof start, clock_compare);
}

bool open_ranges_start_within(const struct open_ranges *ranges, int64_t first, int64_t last)
{
    size_t low = 0, high = ranges->starts.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->starts.at[middle] < first)
            low = middle + 1;
        else
            high = middle;
    }
    return low < ranges->starts.count && ranges->starts.at[low] <= last;
}

void open_ranges_free(struct open_ranges *ranges)
{
    map_free(&ranges->starts_by_key);
    free(ranges->starts.at);
}

static void mark_events(struct sink *sink, const struct events *events)
{
    struct range_marker *marker = (struct range_marker *)sink;

    for (size_t i = 0; i < events->count; i++) {
        struct event event = events->at[i];
        if (event.flags & EVENT_OPENS &&
            map_find(&marker->ranges->starts_by_key, key_of(events, &event)))
            event.flags |= EVENT_UNFINISHED;
        ARRAY_PUSH(marker->filter.kept, event);
    }
    filter_pass_kept(&marker->filter, events);
}

struct sink *range_marker_init(struct range_marker *marker, const struct open_ranges *ranges,
                               struct sink *out)
{
    *marker = (struct range_marker){filter_new((struct sink){.events = mark_events}, out), ranges};
    return ranges->starts.count > 0 ? &marker->filter.sink : out;
}
