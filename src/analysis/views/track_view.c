#include "analysis/views/track_view.h"

#include <string.h>

#include "analysis/stats/sums.h"
#include "base/text.h"

enum { FIRST_SHIFT = 10, LAST_SHIFT = 62, TABLE_BYTES_MAX = 32 << 20 };

/* Where a slice is merged; NULL if it is long enough to stand alone. */
static int64_t *place_of(struct track_view *tracks, const struct drawn_slice *slice)
{
    uint64_t grain = (uint64_t)(slice->start >> tracks->shift) & ((UINT64_C(1) << 43) - 1);

    if (tracks->shift == 0 || slice->longest >> tracks->shift)
        return NULL;
    return map_get_or_add(&tracks->places, grain << 20 | (uint64_t)slice->track << 8 | slice->kind);
}

/* Adds or merges the slice. Returns the slice that should take its name, or NULL if a longer event
 * has named that one. */
static struct drawn_slice *keep(struct track_view *tracks, const struct drawn_slice *slice)
{
    int64_t *place = place_of(tracks, slice);

    if (!place || *place == 0) {
        ARRAY_PUSH(tracks->slices, *slice);
        if (place)
            *place = (int64_t)tracks->slices.count;
        return &tracks->slices.at[tracks->slices.count - 1];
    }
    struct drawn_slice *into = &tracks->slices.at[*place - 1];
    bool longer = slice->longest != into->longest ? slice->longest > into->longest
                                                  : slice->longest_start < into->longest_start;
    into->longest_start = longer ? slice->longest_start : into->longest_start;
    into->start = MIN(into->start, slice->start);
    into->end = MAX(into->end, slice->end);
    into->longest = MAX(into->longest, slice->longest);
    into->count += slice->count;
    add_saturating(&into->time, slice->time);
    if (into->bytes >= 0 && slice->bytes >= 0)
        add_saturating(&into->bytes, slice->bytes);
    else
        into->bytes = MAX(into->bytes, slice->bytes);
    return longer ? into : NULL;
}

static void forget_renumbering(struct track_renumbering *known)
{
    FOR_EACH(number, known->names)
        *number = 0;
    FOR_EACH(number, known->arguments)
        *number = 0;
    FOR_EACH(number, known->stacks)
        *number = 0;
}

static uint32_t copy_name(struct track_view *tracks, char *const *names, uint32_t name)
{
    char valid[EVENT_NAME_MAX + 1];

    ARRAY_EXTEND(tracks->batch.names, name);
    uint32_t *number = &tracks->batch.names.at[name];
    if (*number == 0) {
        TEXT_COPY(valid, names[name]);
        *number = names_add(&tracks->names, valid) + 1;
    }
    return *number - 1;
}

/* Renumbers what the slice refers to, from a batch's tables to the view's. A merged slice keeps a
 * stack only if it is of samples. */
static void copy_references(struct track_view *tracks, const struct events *from,
                            struct drawn_slice *slice)
{
    slice->name = copy_name(tracks, from->names, slice->name);
    slice->arguments = slice->count > 1 ? 0 : slice->arguments;
    slice->stack = slice->count > 1 && slice->kind != EVENT_STACK ? 0 : slice->stack;
    ARRAY_EXTEND(tracks->batch.arguments, slice->arguments);
    ARRAY_EXTEND(tracks->batch.stacks, slice->stack);

    uint32_t *arguments = &tracks->batch.arguments.at[slice->arguments],
             *stack = &tracks->batch.stacks.at[slice->stack];
    if (slice->arguments && *arguments == 0)
        *arguments = arguments_copy(&tracks->arguments, from->arguments, slice->arguments);
    if (slice->stack && *stack == 0)
        *stack = stacks_copy(&tracks->stacks, from->stacks, slice->stack);
    slice->arguments = *arguments;
    slice->stack = *stack;
}

/* Makes the tables anew, in the order of the slices. */
static void forget_unused(struct track_view *tracks)
{
    struct track_view old = *tracks;
    struct events tables = {
        .names = old.names.list.at, .arguments = &old.arguments, .stacks = &old.stacks};

    tracks->names = (struct names){0};
    tracks->arguments = (struct argument_table){0};
    tracks->stacks = (struct stack_table){0};
    forget_renumbering(&tracks->batch);
    FOR_EACH(slice, tracks->slices)
        copy_references(tracks, &tables, slice);
    forget_renumbering(&tracks->batch);
    names_free(&old.names);
    arguments_free(&old.arguments);
    stacks_free(&old.stacks);
}

void track_view_coarsen(struct track_view *tracks, size_t limit)
{
    while (tracks->slices.count > limit && tracks->shift < LAST_SHIFT) {
        size_t count = tracks->slices.count;
        tracks->shift = MAX(tracks->shift + 1, FIRST_SHIFT);
        tracks->slices.count = 0;
        map_clear(&tracks->places);
        for (size_t i = 0; i < count; i++) {
            struct drawn_slice slice = tracks->slices.at[i], *named = keep(tracks, &slice);
            if (!named)
                continue;
            named->name = slice.name;
            named->stack = slice.stack;
        }
    }
    forget_unused(tracks);
}

/* Returns -1 if there are too many tracks. */
static int find_track(struct track_view *tracks, const struct event *event)
{
    uint32_t known = track_table_find(&tracks->numbers, event_track(event));

    if (known != TRACK_ABSENT || tracks->exemplars.count == TRACK_VIEW_TRACKS_MAX)
        return known != TRACK_ABSENT ? (int)known : -1;
    ARRAY_PUSH(tracks->exemplars, *event);
    return (int)track_table_add(&tracks->numbers, event_track(event));
}

static size_t table_bytes(const struct track_view *tracks)
{
    return tracks->names.bytes + arguments_size(&tracks->arguments) + stacks_size(&tracks->stacks);
}

static void take_event(struct track_view *tracks, const struct events *events,
                       const struct event *event)
{
    int64_t time = event->end - event->start;
    int track = find_track(tracks, event);
    struct drawn_slice slice = {event->start,
                                event->end,
                                time,
                                time,
                                event->start,
                                1,
                                event->bytes,
                                .track = (uint16_t)track,
                                event->kind,
                                event->flags,
                                .correlation = event->correlation};

    tracks->left_out += track < 0;
    struct drawn_slice *named = track < 0 ? NULL : keep(tracks, &slice);
    if (!named)
        return;
    named->name = event->name;
    named->stack = event->stack;
    named->arguments = event->arguments;
    memcpy(named->detail, event->detail, sizeof named->detail);
    copy_references(tracks, events, named);
    if (tracks->slices.count > tracks->limit || table_bytes(tracks) > TABLE_BYTES_MAX)
        track_view_coarsen(tracks, tracks->slices.count / 8 * 7);
}

static bool is_chosen(const struct track_choice *choice, const struct event *event)
{
    enum event_role role = event_role(event);
    bool is_of_stacks = role == ROLE_OPERATOR || role == ROLE_FRAME || role == ROLE_STACK_SAMPLE;

    return is_of_stacks == choice->host_stacks && event->end >= choice->span.start &&
           event->start <= choice->span.end &&
           (!choice->correlation || event->correlation == choice->correlation) &&
           role != ROLE_CONTEXT && role != ROLE_MESSAGE && role != ROLE_STATUS &&
           event->kind != EVENT_NCCL && !(event->flags & EVENT_OPENS) && !event_is_outside(event);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct track_view *tracks = (struct track_view *)sink;

    forget_renumbering(&tracks->batch);
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (is_chosen(&tracks->choice, event))
            take_event(tracks, events, event);
    }
}

void track_view_init(struct track_view *tracks, struct track_choice choice, size_t limit)
{
    *tracks = (struct track_view){.sink.events = take_events, .choice = choice, .limit = limit};
}

static int compare_exemplars(const void *a, const void *b)
{
    return track_compare(event_track(a), event_track(b));
}

static void sort_tracks(struct track_view *tracks)
{
    struct track_table sorted = {0};

    qsort(tracks->exemplars.at, tracks->exemplars.count, sizeof(struct event), compare_exemplars);
    FOR_EACH(exemplar, tracks->exemplars)
        track_table_add(&sorted, event_track(exemplar));
    FOR_EACH(slice, tracks->slices)
        slice->track = (uint16_t)track_table_find(&sorted, tracks->numbers.list.at[slice->track]);
    track_table_free(&tracks->numbers);
    tracks->numbers = sorted;
}

/* An enclosing slice comes before those inside it. */
static int compare_slices(const void *a, const void *b, void *names)
{
    const struct drawn_slice *x = a, *y = b;

    if (x->track != y->track)
        return x->track - y->track;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    if (x->end != y->end)
        return x->end > y->end ? -1 : 1;
    return x->kind != y->kind ? x->kind - y->kind
                              : strcmp(((char **)names)[x->name], ((char **)names)[y->name]);
}

void track_view_sort(struct track_view *tracks)
{
    if (tracks->slices.count == 0)
        return;
    sort_tracks(tracks);
    qsort_r(tracks->slices.at, tracks->slices.count, sizeof(struct drawn_slice), compare_slices,
            (void *)tracks->names.list.at);
    forget_unused(tracks);
}

void track_view_free(struct track_view *tracks)
{
    free(tracks->slices.at);
    free(tracks->exemplars.at);
    free(tracks->batch.names.at);
    free(tracks->batch.arguments.at);
    free(tracks->batch.stacks.at);
    arguments_free(&tracks->arguments);
    stacks_free(&tracks->stacks);
    names_free(&tracks->names);
    track_table_free(&tracks->numbers);
    map_free(&tracks->places);
}
