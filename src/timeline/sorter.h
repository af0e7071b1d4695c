/* Puts slices into the order that timeline/slice.h describes, in bounded memory.
 *
 * Slices are sorted a chunk at a time, and the chunks are merged. When its memory is full, a sorter
 * does one of two things:
 *
 * - SORT_IN_WINDOW releases its earliest slices. That assumes that the input is nearly in time
 * order, as a recording is. If a slice then comes that belongs before a released one, the sorter
 * gives up, and the caller must begin again with the other method.
 * - SORT_EXTERNALLY assumes nothing. It writes sorted runs to TMPDIR, and releases no slice until
 * the input has ended.
 *
 * Either way, what is released is in exact order. */
#pragma once

#include "base/error.h"
#include "timeline/slice.h"

enum sort_method { SORT_IN_WINDOW, SORT_EXTERNALLY };

/* The memory that the sorters of several threads share. */
struct sort_memory;

/* Each of `sorters` may use an equal part of `bytes`. */
struct sort_memory *sort_memory_new(size_t bytes, size_t sorters);
void sort_memory_free(struct sort_memory *memory);

struct sorter_options {
    enum sort_method method;
    struct sort_memory *memory;
    const struct timeline_tables *tables; /* by which slices of the same time are ordered */
    void (*release)(void *context, const struct slice *slice);
    void *context;
};

struct sorter *sorter_new(const struct sorter_options *options);

/* Returns room for the next slice, which the caller fills in before the next call. */
struct slice *sorter_add(struct sorter *sorter);

bool sorter_gave_up(const struct sorter *sorter);

/* Releases all that is left, unless the sorter gives up. Fails on an I/O error in TMPDIR. */
bool sorter_finish(struct sorter *sorter, struct error *error);

void sorter_free(struct sorter *sorter);
