/* A sink that keeps the earliest events, to be listed in time order. It leaves out framework
 * operators and Python calls. */
#pragma once

#include "base/names.h"
#include "model/sink.h"

enum { EVENT_LISTING_MAX = 1000000 };

struct event_listing {
    struct sink sink;
    ARRAY(struct event) events; /* their names are in `names`; they have no arguments or stack */
    struct names names;
    size_t limit;
    int64_t seen;   /* how many events there were */
    int64_t cutoff; /* no event that starts later can be among the earliest */
};

void event_listing_init(struct event_listing *listing, size_t limit);

/* Sorts the events, and keeps the first `limit`. */
void event_listing_finish(struct event_listing *listing);
void event_listing_free(struct event_listing *listing);
