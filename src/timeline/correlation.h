/* Matches GPU operations with their launches, by process and correlation id, in bounded memory. */
#pragma once

#include "timeline/slice.h"

struct correlation_entry {
    uint64_t key; /* the process and the id; 0 in a free entry */
    struct launch launch;
    /* The caller's mark for the last operation that came before the launch, or 0. */
    uint64_t waiting;
    uint32_t hash; /* whose low bits are its place in the ring */
    bool needed;   /* an operation may still come for the launch */
    bool launches_many;
};

/* Ids count up, so a ring that they index stays in the cache. The ring grows with the number of
 * launches in flight. Past its limit, a launch that is pushed out while it is still needed goes to
 * the newer of two overflow tables, which take turns to be emptied. Zero it. */
struct correlation {
    struct correlation_entry *ring;
    size_t ring_size; /* a power of two, or 0 */
    struct correlation_overflow {
        ARRAY(struct correlation_entry) entries;
        struct map by_key;
    } newer, older;
};

/* Records a launch, or corrects it, in place of any earlier one with its id. Returns the mark of
 * the last operation that came before the launch, as happens when the clocks disagree; or 0. */
uint64_t correlation_add_launch(struct correlation *correlation,
                                const struct timeline_track *thread, uint32_t id,
                                const struct launch *launch, bool launches_many);

/* Returns an operation's launch. If there is none yet, it returns NULL and keeps `*mark`, which
 * must not be 0; `*mark` is then set to the mark of the previous operation with this id, or to 0.
 */
const struct launch *correlation_find_launch(struct correlation *correlation,
                                             const struct timeline_track *stream, uint32_t id,
                                             uint64_t *mark);

void correlation_free(struct correlation *correlation);
