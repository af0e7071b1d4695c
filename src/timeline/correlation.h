/* Matches GPU operations with their launches, by process and correlation id, in bounded memory. The
 * caller identifies each operation by a *mark*, which is any number but 0. */
#pragma once

#include "timeline/slice.h"

struct correlation_entry {
    uint64_t key; /* the process and the id; 0 in a free entry */
    struct launch launch;
    /* The mark of the last operation that came before the launch, or 0. */
    uint64_t waiting;
    uint32_t hash; /* whose low bits are its place in the ring */
    bool needed;   /* an operation may still come for the launch */
    bool launches_many;
};

/* Correlation ids are sequential, so a ring indexed by id stays in the CPU's cache. The ring grows
 * with the number of launches in flight. Past its limit, a launch that is pushed out while it is
 * still needed goes to the newer of two overflow tables, which take turns to be emptied. Zero
 * it. */
struct correlation {
    struct correlation_entry *ring;
    size_t ring_size; /* a power of two, or 0 */
    struct correlation_overflow {
        ARRAY(struct correlation_entry) entries;
        struct map by_key;
    } newer, older;
};

/* Records a launch, replacing any earlier one with its id. If operations with this id came before
 * the launch, as happens when the clocks disagree, returns the mark of the last; otherwise 0. */
uint64_t correlation_add_launch(struct correlation *correlation,
                                const struct timeline_track *thread, uint32_t id,
                                const struct launch *launch, bool launches_many);

/* Returns an operation's launch. If the launch has not come yet, returns NULL, stores the
 * operation's `*mark`, and sets `*mark` to that of the previous operation waiting for this launch,
 * or to 0. */
const struct launch *correlation_find_launch(struct correlation *correlation,
                                             const struct timeline_track *stream, uint32_t id,
                                             uint64_t *mark);

void correlation_free(struct correlation *correlation);
