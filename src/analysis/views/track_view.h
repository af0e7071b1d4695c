/* A sink that keeps events for drawing on tracks, in bounded memory. While there are few, it keeps
 * each one. After that, neighbouring events shorter than a *grain* of time are merged, and the
 * grain doubles as often as is needed. */
#pragma once

#include "analysis/stats/interval.h"
#include "base/names.h"
#include "model/arguments.h"
#include "model/sink.h"
#include "model/stacks.h"
#include "model/track.h"

enum { TRACK_VIEW_TRACKS_MAX = 4096 };

/* One event, or several of one kind and track that begin within one grain. */
struct drawn_slice {
    int64_t start, end;
    int64_t time;          /* the sum of the events' durations */
    int64_t longest;       /* the duration of the longest event, whose name the slice has */
    int64_t longest_start; /* of several that are as long, the earliest counts */
    int64_t count;
    int64_t bytes;        /* or -1 */
    uint32_t name, stack; /* in the view's tables */
    uint16_t track, kind;

    /* As in struct event. They mean nothing once events are merged. */
    uint16_t flags;
    uint32_t arguments, correlation;
    int32_t detail[9];
};

/* Which events are kept. */
struct track_choice {
    struct interval span; /* that they overlap */
    bool host_stacks;     /* operators, Python calls and stack samples, in place of all the rest */
    uint32_t correlation; /* unless 0, only those that have it */
};

struct track_view {
    struct sink sink;
    struct track_choice choice;
    size_t limit;
    int shift;                        /* the grain is 1 << shift ns; 0 while nothing is merged */
    ARRAY(struct drawn_slice) slices; /* by track and start, after track_view_sort() */
    ARRAY(struct event) exemplars;    /* one event from each track */
    struct names names;
    struct argument_table arguments;
    struct stack_table stacks;
    int64_t left_out; /* events whose tracks are past the limit */

    struct track_table numbers;
    struct map places; /* indices of the slices that short events are merged into */
    /* For each of the batch's names, lists of arguments and stacks: its number here, plus one. */
    struct track_renumbering {
        ARRAY(uint32_t) names, arguments, stacks;
    } batch;
};

/* It keeps at most `limit` slices. */
void track_view_init(struct track_view *tracks, struct track_choice choice, size_t limit);

/* Merges until there are at most `limit` slices, or no more can be merged. */
void track_view_coarsen(struct track_view *tracks, size_t limit);

/* Sorts the tracks and the slices, and numbers the names in that order. No more events may follow.
 */
void track_view_sort(struct track_view *tracks);
void track_view_free(struct track_view *tracks);
