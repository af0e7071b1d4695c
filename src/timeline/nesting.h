/* Follows which slices are open on each thread, given the slices in time order. That gives each
 * slice's parent, and the ranges, operator and stack that enclose each launch. */
#pragma once

#include "timeline/slice.h"

struct open_slice {
    int64_t start, end;
    int64_t covered_until; /* by its children so far */
    uint32_t name, arguments, stack;
    enum event_role role;
    /* A cache for a range or a frame: under the range tree node or stack `outer_chain`, this slice
     * gives the node or stack `chain`. */
    uint32_t outer_chain, chain;
    uint32_t operator_call; /* as in struct launch; 0 if it is no operator */
};

struct nesting_thread {
    ARRAY(struct open_slice) open; /* by start; some may have ended, since ranges need not nest */
    struct slice last_launch;      /* its correlation is 0 if there was none */
    bool is_served;                /* another thread has launched on its behalf since then */
};

/* Zero it. */
struct nesting {
    struct map stacks; /* by the caller's stack and the frame, which saves hashing their texts */
    ARRAY(struct nesting_thread) threads; /* by track */
    struct map
        waits; /* by a main thread's last launch's stack: where it then waits, being served */
    uint32_t operator_calls;
};

/* Takes a host slice, and sets its `parent` and `time_in_parent`. Returns the call whose launch
 * must now be described, if any: the slice itself, or the thread's last launch if this range begins
 * or ends just inside that call, and so changes which ranges enclose it. The pointer is valid until
 * the next call. */
const struct slice *nesting_add(struct nesting *nesting, struct timeline_tables *tables,
                                const struct slice *slice, struct relations *relations);

void nesting_add_sample(struct nesting *nesting, const struct timeline_tables *tables,
                        const struct slice *sample);

/* Describes a call that nesting_add() has just returned. */
struct launch nesting_describe_launch(struct nesting *nesting, struct timeline_tables *tables,
                                      const struct slice *call);

void nesting_free(struct nesting *nesting);
