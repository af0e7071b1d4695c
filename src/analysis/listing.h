/* A sink that keeps the earliest events, to be listed in time order. */
#pragma once

#include "base/names.h"
#include "model/sink.h"

enum { LISTING_MAX = 1000000 };

struct listing {
    struct sink sink;
    ARRAY(struct event) events; /* named from `names` */
    struct names names;
    size_t limit;
    int64_t seen;
    int64_t cutoff;
};

void listing_init(struct listing *listing, size_t limit);

/* Sorts the events. There were more if `seen` is above their count. */
void listing_finish(struct listing *listing);
void listing_free(struct listing *listing);
