#include "analysis/views/event_listing.h"

#include <string.h>

#include "base/clock.h"
#include "model/track.h"

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* Of two events that begin together, the outer comes first. The input's order never decides. */
static int compare_events(const void *a, const void *b, void *names)
{
    const struct event *x = a, *y = b;
    int order = compare(x->start, y->start);

    order = order ? order : compare(y->end, x->end);
    order = order ? order : compare(x->kind, y->kind);
    order = order ? order : compare(x->track, y->track);
    order = order ? order : track_compare(event_track(x), event_track(y));
    order = order ? order : strcmp(((char **)names)[x->name], ((char **)names)[y->name]);
    order = order ? order : compare(x->correlation, y->correlation);
    order = order ? order : memcmp(x->detail, y->detail, sizeof x->detail);
    order = order ? order : compare(x->flags, y->flags);
    return order ? order : compare(x->bytes, y->bytes);
}

void event_listing_finish(struct event_listing *listing)
{
    struct names kept = {0};

    if (listing->events.count == 0)
        return;
    qsort_r(listing->events.at, listing->events.count, sizeof(struct event), compare_events,
            (void *)listing->names.list.at);
    if (listing->events.count <= listing->limit)
        return;
    listing->events.count = listing->limit;
    listing->cutoff = listing->events.at[listing->limit - 1].start;
    FOR_EACH(event, listing->events)
        event->name = names_add(&kept, listing->names.list.at[event->name]);
    names_free(&listing->names);
    listing->names = kept;
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct event_listing *listing = (struct event_listing *)sink;

    for (size_t i = 0; i < events->count; i++) {
        struct event event = events->at[i];
        if (event.flags & EVENT_OPENS || event_is_outside(&event) ||
            event_role(&event) == ROLE_OPERATOR || event_role(&event) == ROLE_FRAME ||
            event.kind == EVENT_STACK || event_role(&event) == ROLE_STATUS)
            continue;
        listing->seen++;
        if (event.start > listing->cutoff)
            continue;
        event.name = names_add(&listing->names, events->names[event.name]);
        event.arguments = event.stack = 0;
        ARRAY_PUSH(listing->events, event);
    }
    if (listing->events.count > listing->limit + EVENT_LISTING_MAX / 4)
        event_listing_finish(listing);
}

void event_listing_init(struct event_listing *listing, size_t limit)
{
    *listing =
        (struct event_listing){.sink.events = take_events, .limit = limit, .cutoff = TIME_MAX};
}

void event_listing_free(struct event_listing *listing)
{
    free(listing->events.at);
    names_free(&listing->names);
}
