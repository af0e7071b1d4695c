/* Turns the events of one or more files into resolved slices (timeline/slice.h). It sorts them, and
 * works out once what every pass needs: each slice's parent, and each GPU operation's launch, with
 * the ranges, operator and call stack that the launch was made under. The slices that come out do
 * not depend on the order in which the events went in. */
#pragma once

#include "timeline/sorter.h"

struct timeline_options {
    enum sort_method method;
    struct sort_memory *memory;
    /* `slices` is valid only during the call. */
    void (*take)(void *context, const struct slices *slices);
    void *context;
};

struct timeline *timeline_new(const struct timeline_options *options);

/* The events that follow are this file's. Each file may come once. */
void timeline_begin_file(struct timeline *timeline, int file);
void timeline_add(struct timeline *timeline, const struct events *events);

/* Passes on the remaining slices. Fails on an I/O error in TMPDIR. */
bool timeline_finish(struct timeline *timeline, struct error *error);

/* Whether the events were too far out of order for SORT_IN_WINDOW. The slices that were passed on
 * are then incomplete, and the caller must begin again with SORT_EXTERNALLY. */
bool timeline_gave_up(const struct timeline *timeline);

const struct timeline_tables *timeline_tables(const struct timeline *timeline);

void timeline_free(struct timeline *timeline);
