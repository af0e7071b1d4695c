/* A sink that keeps events for drawing, in bounded memory. While they are few it keeps each. Past
 * that, those shorter than a grain are merged with their neighbours, and the grain doubles as need
 * be. */
#pragma once

#include "analysis/busy.h"
#include "base/names.h"

enum { TRACKS_MAX = 4096 };

/* One event, or several of one kind and track that begin in one grain. */
struct mark {
    int64_t start, end;
    int64_t time, longest; /* their sum, and that of the one whose name it has */
    int64_t count;
    int64_t bytes; /* or -1 */
    int32_t grid[3], block[3];
    uint32_t name;
    uint16_t track, kind;
};

struct tracks {
    struct sink sink;
    struct interval span; /* only what overlaps it is kept */
    size_t limit;
    int shift;                     /* the grain is 1 << shift; 0 while none are merged */
    ARRAY(struct mark) marks;      /* by track and start, after tracks_sort() */
    ARRAY(struct event) exemplars; /* an event from each track */
    struct names names;
    int64_t left_out; /* events on tracks past the last */

    struct map track_numbers, places;
    ARRAY(uint32_t) batch_names; /* our numbers for a batch's, plus one */
};

void tracks_init(struct tracks *tracks, struct interval span, size_t limit);

/* Merges until there are at most so many marks, or nothing more can be. */
void tracks_coarsen(struct tracks *tracks, size_t limit);
void tracks_sort(struct tracks *tracks);
void tracks_free(struct tracks *tracks);
