/* The total order of slices. It compares the names and tracks themselves, never their numbers in
 * the tables, which depend on the order of the input. */
#pragma once

#include "timeline/slice.h"

/* Slices are ordered by this first. A range closes before anything else at that time begins. */
static inline uint64_t slice_sort_key(const struct slice *slice)
{
    bool closes = slice->flags & EVENT_CLOSES && slice->end > slice->start;
    return closes ? (uint64_t)slice->end << 1 : (uint64_t)slice->start << 1 | 1;
}

/* Orders two slices that have the same key. */
int slice_compare_tied(const struct slice *a, const struct slice *b,
                       const struct timeline_tables *tables);

struct slice_key {
    uint64_t key;
    uint32_t index;
};

/* Sets `order` to the indices of the slices, sorted. `scratch` needs room for 2 * `count` keys. */
void slices_sort(const struct slice *slices, size_t count, const struct timeline_tables *tables,
                 struct slice_key *scratch, uint16_t *order);
