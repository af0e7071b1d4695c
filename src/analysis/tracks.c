#include "analysis/tracks.h"

#include <string.h>

#include "analysis/tally.h"
#include "base/text.h"

enum { FIRST_SHIFT = 10, LAST_SHIFT = 62, NAME_SIZE = 2048, NAME_BYTES_MAX = 32 << 20 };

/* Where a mark is merged; NULL if it is long enough to stand alone. */
static int64_t *place_of(struct tracks *tracks, const struct mark *mark)
{
    uint64_t grain = (uint64_t)(mark->start >> tracks->shift) & ((UINT64_C(1) << 47) - 1);

    if (tracks->shift == 0 || mark->longest >> tracks->shift)
        return NULL;
    return map_reach(&tracks->places, grain << 16 | (uint64_t)mark->track << 4 | mark->kind);
}

/* Returns the mark that is to take this one's name, if any is. */
static struct mark *keep(struct tracks *tracks, const struct mark *mark)
{
    int64_t *place = place_of(tracks, mark);

    if (!place || *place == 0) {
        ARRAY_PUSH(tracks->marks, *mark);
        if (place)
            *place = (int64_t)tracks->marks.count;
        return &tracks->marks.at[tracks->marks.count - 1];
    }
    struct mark *into = &tracks->marks.at[*place - 1];
    bool longer = mark->longest > into->longest;
    into->start = MIN(into->start, mark->start);
    into->end = MAX(into->end, mark->end);
    into->longest = MAX(into->longest, mark->longest);
    into->count += mark->count;
    tally_grow(&into->time, mark->time);
    if (into->bytes >= 0)
        tally_grow(&into->bytes, MAX(mark->bytes, 0));
    return longer ? into : NULL;
}

static void forget_unused_names(struct tracks *tracks)
{
    struct names used = {0};
    uint32_t *numbers = memory_new((tracks->names.list.count + 1) * sizeof *numbers);

    FOR_EACH(mark, tracks->marks) {
        if (!numbers[mark->name])
            numbers[mark->name] = names_add(&used, tracks->names.list.at[mark->name]) + 1;
        mark->name = numbers[mark->name] - 1;
    }
    names_free(&tracks->names);
    tracks->names = used;
    FOR_EACH(number, tracks->batch_names)
        *number = 0;
    free(numbers);
}

void tracks_coarsen(struct tracks *tracks, size_t limit)
{
    while (tracks->marks.count > limit && tracks->shift < LAST_SHIFT) {
        size_t count = tracks->marks.count;
        tracks->shift = MAX(tracks->shift + 1, FIRST_SHIFT);
        tracks->marks.count = 0;
        map_clear(&tracks->places);
        for (size_t i = 0; i < count; i++) {
            struct mark mark = tracks->marks.at[i], *named = keep(tracks, &mark);
            if (named)
                named->name = mark.name;
        }
    }
    forget_unused_names(tracks);
}

/* -1 if there are too many. */
static int find_track(struct tracks *tracks, const struct event *event)
{
    uint64_t key =
        map_key((int32_t)((uint32_t)event->pid ^ (uint32_t)event->rank << 22), event->track) ^
        (event_is_on_gpu(event) ? (uint64_t)(event->device + 2) * 0x9e3779b97f4a7c15U >> 1 : 0);
    const int64_t *known = map_find(&tracks->track_numbers, key);

    if (known || tracks->exemplars.count == TRACKS_MAX)
        return known ? (int)*known : -1;
    *map_reach(&tracks->track_numbers, key) = (int64_t)tracks->exemplars.count;
    ARRAY_PUSH(tracks->exemplars, *event);
    return (int)tracks->exemplars.count - 1;
}

static uint32_t find_name(struct tracks *tracks, const struct events *events, uint32_t name)
{
    uint32_t *number = &tracks->batch_names.at[name];
    char text[NAME_SIZE];

    if (*number == 0) {
        TEXT_COPY(text, events->names[name]);
        *number = names_add(&tracks->names, text) + 1;
    }
    return *number - 1;
}

static void take_event(struct tracks *tracks, const struct events *events,
                       const struct event *event)
{
    int64_t time = event->end - event->start;
    int track = find_track(tracks, event);
    struct mark mark = {
        event->start,       event->end, time, time, 1, event->bytes, .track = (uint16_t)track,
        .kind = event->kind};

    tracks->left_out += track < 0;
    if (event->kind == EVENT_KERNEL) {
        memcpy(mark.grid, event->kernel.grid, sizeof mark.grid);
        memcpy(mark.block, event->kernel.block, sizeof mark.block);
    }
    struct mark *named = track < 0 ? NULL : keep(tracks, &mark);
    if (named)
        named->name = find_name(tracks, events, event->name);
    if (tracks->marks.count > tracks->limit || tracks->names.bytes > NAME_BYTES_MAX)
        tracks_coarsen(tracks, tracks->marks.count / 8 * 7);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct tracks *tracks = (struct tracks *)sink;

    ARRAY_REACH(tracks->batch_names, events->name_count);
    memset(tracks->batch_names.at, 0, events->name_count * sizeof *tracks->batch_names.at);
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->end >= tracks->span.start && event->start <= tracks->span.end &&
            event->kind != EVENT_CONTEXT && event->kind != EVENT_MESSAGE &&
            event_role(event) != ROLE_OPERATOR && event_role(event) != ROLE_FRAME &&
            !(event->flags & EVENT_OPENS))
            take_event(tracks, events, event);
    }
}

void tracks_init(struct tracks *tracks, struct interval span, size_t limit)
{
    *tracks = (struct tracks){.sink.events = take_events, .span = span, .limit = limit};
}

/* What encloses comes first. */
static int compare_marks(const void *a, const void *b)
{
    const struct mark *x = a, *y = b;

    if (x->track != y->track)
        return x->track - y->track;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    return x->end != y->end ? (x->end > y->end ? -1 : 1) : x->kind - y->kind;
}

void tracks_sort(struct tracks *tracks)
{
    if (tracks->marks.count > 0)
        qsort(tracks->marks.at, tracks->marks.count, sizeof(struct mark), compare_marks);
}

void tracks_free(struct tracks *tracks)
{
    free(tracks->marks.at);
    free(tracks->exemplars.at);
    free(tracks->batch_names.at);
    names_free(&tracks->names);
    map_free(&tracks->track_numbers);
    map_free(&tracks->places);
}
