/* What the timeline gives to a pass: events in time order, with their relations to each other
 * worked out. Times are in nanoseconds. */
#pragma once

#include "model/arguments.h"
#include "model/stacks.h"
#include "timeline/event_names.h"
#include "timeline/range_tree.h"
#include "timeline/tracks.h"

/* An event whose name, track, arguments and stack are numbered in the timeline's tables, not in its
 * batch's. The other fields are as in struct event. */
struct slice {
    int64_t start;
    int64_t end; /* TIME_MAX with EVENT_OPENS: the end comes later, in a slice with EVENT_CLOSES */
    int64_t bytes;
    uint32_t name;  /* in the tables' `names` */
    uint32_t track; /* in the tables' `tracks` */
    uint32_t correlation;
    uint32_t arguments; /* in the tables' `arguments`, or 0 */
    uint32_t stack;     /* in the tables' `stacks`, or 0 */
    uint8_t kind;
    uint8_t role; /* the kind's */
    uint16_t flags;
    union { /* the first of the event's details */
        int32_t detail[6];
        struct {
            int32_t graph;
            int32_t grid[3];
        } kernel;
        struct {
            int32_t peer, tag, communicator, sequence, calls;
        } mpi;
        struct {
            int32_t device;
        } context;
        struct {
            int32_t seconds, nanoseconds;
        } unclipped;
        struct {
            int32_t unclipped[2];
            double payload; /* of a range or a mark; NaN if it has none */
        } nvtx;
    };
};

/* Whether it is a range that was open at --from, and so began earlier than it seems to. */
static inline bool slice_is_clipped(const struct slice *slice)
{
    return slice->role == ROLE_RANGE && slice->unclipped.seconds >= 0;
}

/* As event_is_outside(). */
static inline bool slice_is_outside(const struct slice *slice)
{
    return slice->flags & EVENT_CUT && slice->start == slice->end;
}

static inline bool slice_encloses(const struct slice *slice)
{
    return slice->role == ROLE_RANGE || slice->role == ROLE_OPERATOR || slice->role == ROLE_FRAME;
}

/* How far the slice carries its trace. Events that begin after `until` were left out, so a slice
 * that would enclose them counts only up to there. */
static inline int64_t slice_reach(const struct slice *slice, int64_t until)
{
    return slice->flags & EVENT_OPENS ? slice->start
           : slice_encloses(slice)    ? MIN(slice->end, until)
                                      : slice->end;
}

/* The call that launched a GPU operation, and what its thread was inside at the time. */
struct launch {
    int64_t start, end;
    uint32_t track;         /* the thread; TRACK_ABSENT if the launch is not in the trace */
    uint32_t ranges;        /* the open ranges, as a node of the tables' `ranges` */
    uint32_t operator_name; /* the folded name of the innermost framework operator, or NO_NAME */
    uint32_t operator_call; /* numbers the timeline's calls of operators, as they begin */
    uint32_t arguments;     /* that operator's, or 0 */
    uint32_t stack;         /* the call's own stack, or else the open Python frames, or 0 */
};

#define NO_LAUNCH ((struct launch){.track = TRACK_ABSENT, .operator_name = NO_NAME})

struct relations {
    /* A host slice's parent is the innermost slice that was open on its thread when it began. */
    uint32_t parent; /* its name, or NO_NAME */
    /* How much of the parent's time this slice covers and no earlier child does. A slice's self
     * time is its duration less the sum of this over its children. */
    int64_t time_in_parent;
    struct launch launch; /* of a GPU operation; otherwise NO_LAUNCH */
};

/* Once `arguments` or `stacks` has reached this size, slices get 0 in place of a new entry. */
enum { TIMELINE_TABLE_BYTES_MAX = 32 << 20 };

/* What slices refer to. The tables only grow, so a number stays valid, but a pointer does not. */
struct timeline_tables {
    struct event_names names;
    struct tracks tracks;
    struct range_tree ranges;
    struct argument_table arguments;
    struct stack_table stacks;
};

/* The next slices, in the order of their starts; a slice with EVENT_CLOSES comes at its end
 * instead. Of slices that start together, the outer comes first. This order does not depend on the
 * order of the input. The numbers of names and tracks do, so a pass's result must not depend on
 * those numbers. Stack samples are no part of a trace, and come in batches of their own. So do the
 * slices that are outside a chosen range. */
struct slices {
    size_t count;
    const struct slice *at;
    const struct relations *relations; /* one for each slice */
    const struct timeline_tables *tables;
    /* The indices of the GPU operations, so that a pass that wants only those need not search. */
    struct {
        const uint16_t *at;
        size_t count;
    } operations;
};

static inline const struct event_name *slices_name(const struct slices *slices,
                                                   const struct slice *slice)
{
    return &slices->tables->names.list.at[slice->name];
}

static inline const struct timeline_track *slices_track(const struct slices *slices,
                                                        const struct slice *slice)
{
    return &slices->tables->tracks.list.at[slice->track];
}
