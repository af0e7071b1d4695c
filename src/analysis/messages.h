/* Who sent what to whom, and who waited for a sender. A send is paired with its receive in the
 * order that MPI promises; the half that comes first waits for the other, which may be in a later
 * file. */
#pragma once

#include "analysis/ranks.h"
#include "model/event.h"

struct route {
    int from, to;
    int64_t count, bytes;
    int64_t
        quickest; /* from the start of a send to the end of its receive; INT64_MAX if none paired */
};

struct half {
    int64_t start, end;
    uint32_t next; /* in a ring, of which the map has the newest */
    bool sends;
    bool shares_call;
};

/* Zero it. */
struct messages {
    ARRAY(struct route) routes; /* after messages_finish(), the heaviest first */
    bool overflowed;            /* there was too much to pair it all */

    struct map route_places;
    struct map channels;
    ARRAY(struct half) halves;
    uint32_t spare; /* a free half, plus one */
    struct map call_waits;
};

/* For an event that sends or receives. */
void messages_add(struct messages *messages, struct ranks *ranks, const struct event *event,
                  int rank);

/* What to add to each rank's times so that no message arrives before it was sent. */
void messages_find_delays(const struct messages *messages, struct map *delays);

void messages_finish(struct messages *messages);
void messages_free(struct messages *messages);
