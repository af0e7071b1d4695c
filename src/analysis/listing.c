#include "analysis/listing.h"

#include "base/clock.h"

/* Of two that begin together, the outer comes first. */
static int compare_events(const void *a, const void *b)
{
    const struct event *x = a, *y = b;

    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    if (x->end != y->end)
        return x->end > y->end ? -1 : 1;
    return x->kind != y->kind ? x->kind - y->kind : (x->track > y->track) - (x->track < y->track);
}

void listing_finish(struct listing *listing)
{
    struct names kept = {0};

    if (listing->events.count == 0)
        return;
    qsort(listing->events.at, listing->events.count, sizeof(struct event), compare_events);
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
    struct listing *listing = (struct listing *)sink;

    for (size_t i = 0; i < events->count; i++) {
        struct event event = events->at[i];
        if (event.flags & EVENT_OPENS || event_role(&event) == ROLE_OPERATOR ||
            event_role(&event) == ROLE_FRAME)
            continue;
        listing->seen++;
        if (event.start > listing->cutoff)
            continue;
        event.name = names_add(&listing->names, events->names[event.name]);
        ARRAY_PUSH(listing->events, event);
    }
    if (listing->events.count > listing->limit + LISTING_MAX / 4)
        listing_finish(listing);
}

void listing_init(struct listing *listing, size_t limit)
{
    *listing = (struct listing){.sink.events = take_events, .limit = limit, .cutoff = TIME_MAX};
}

void listing_free(struct listing *listing)
{
    free(listing->events.at);
    names_free(&listing->names);
}
