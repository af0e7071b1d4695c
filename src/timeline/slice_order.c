#include "timeline/slice_order.h"

#include <string.h>

#include "base/clock.h"

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, MOVES_PER_KEY = 4 };

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* Of two slices with the same times, the lower is taken to enclose the other. */
static int depth_of(const struct slice *slice)
{
    static const enum event_role outermost_first[] = {ROLE_RANGE, ROLE_FRAME, ROLE_OPERATOR,
                                                      ROLE_CONSTRUCT, ROLE_CALL};
    int depth = 0;

    while (depth < (int)LENGTH(outermost_first) && outermost_first[depth] != slice->role)
        depth++;
    return depth;
}

static int64_t unclipped_duration(const struct slice *range)
{
    return range->unclipped.seconds * SECOND + range->unclipped.nanoseconds;
}

int slice_compare_tied(const struct slice *a, const struct slice *b,
                       const struct timeline_tables *tables)
{
    const struct timeline_track *x = &tables->tracks.list.at[a->track],
                                *y = &tables->tracks.list.at[b->track];
    int order = compare(x->id.is_stream, y->id.is_stream);

    order = order ? order : compare(b->start, a->start); /* the inner range closes first */
    order = order ? order : compare(b->end, a->end);
    order = order ? order : compare(depth_of(a), depth_of(b));
    order = order ? order : compare(a->kind, b->kind);
    if (!order && a->role == ROLE_RANGE)
        order = compare(unclipped_duration(b), unclipped_duration(a));
    order = order ? order : compare(x->file, y->file);
    order = order ? order : track_compare(x->id, y->id);
    order = order
                ? order
                : strcmp(tables->names.list.at[a->name].text, tables->names.list.at[b->name].text);
    order = order ? order : compare(a->correlation, b->correlation);
    order = order ? order : compare(a->flags, b->flags);
    order = order ? order : compare(a->bytes, b->bytes);
    return order ? order : memcmp(a->detail, b->detail, sizeof a->detail);
}

/* Sorts keys that are nearly in order, as a thread's events are. Returns false, with the keys still
 * unsorted, as soon as that takes more than a few moves for each. */
static bool insertion_sort(struct slice_key *keys, size_t count)
{
    for (size_t next = 1, moves = 0; next < count; next++) {
        struct slice_key key = keys[next];
        size_t at = next;
        for (; at > 0 && keys[at - 1].key > key.key; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
        moves += next - at;
        if (moves > MOVES_PER_KEY * next + count / 8)
            return false;
    }
    return true;
}

/* Comparisons would cost more than all the rest of the analysis. Returns `from` or `to`. */
static struct slice_key *radix_sort(struct slice_key *from, struct slice_key *to, size_t count)
{
    uint64_t least = UINT64_MAX, most = 0;

    for (size_t i = 0; i < count; i++) {
        least = MIN(least, from[i].key);
        most = MAX(most, from[i].key);
    }
    for (unsigned shift = 0; shift < 64 && (most - least) >> shift; shift += DIGIT_BITS) {
        uint32_t places[DIGITS] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].key - least) >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, next = 0; digit < DIGITS; digit++) {
            next += places[digit];
            places[digit] = next - places[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].key - least) >> shift & (DIGITS - 1)]++] = from[i];
        struct slice_key *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

struct tie_context {
    const struct slice *slices;
    const struct timeline_tables *tables;
};

static int compare_tied_keys(const void *a, const void *b, void *argument)
{
    const struct tie_context *context = argument;

    return slice_compare_tied(&context->slices[((const struct slice_key *)a)->index],
                              &context->slices[((const struct slice_key *)b)->index],
                              context->tables);
}

void slices_sort(const struct slice *slices, size_t count, const struct timeline_tables *tables,
                 struct slice_key *scratch, uint16_t *order)
{
    struct tie_context context = {slices, tables};

    for (size_t i = 0; i < count; i++)
        scratch[i] = (struct slice_key){slice_sort_key(&slices[i]), (uint32_t)i};
    struct slice_key *keys =
        insertion_sort(scratch, count) ? scratch : radix_sort(scratch, scratch + count, count);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && keys[end].key == keys[first].key;)
            end++;
        if (end - first > 1)
            qsort_r(keys + first, end - first, sizeof *keys, compare_tied_keys, &context);
        for (size_t i = first; i < end; i++)
            order[i] = (uint16_t)keys[i].index;
    }
}
