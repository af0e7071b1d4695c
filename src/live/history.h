/* Time series on one grid of slots, in fixed memory. When the slots run out, a rolling history
 * drops its oldest slot. A history that does not roll doubles the length of its slots instead, and
 * so always covers the whole job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { HISTORY_SLOTS = 1500 };

struct history_series {
    float cells[HISTORY_SLOTS]; /* a ring, indexed by slot; NaN where nothing is known */
    int64_t last;               /* the latest slot that has a value */
    int64_t count;              /* how many values that slot has had */
    bool flags;                 /* a slot holds the union of its values' bits, and not their mean */
};

struct history {
    bool rolls;
    int64_t step;        /* a slot's length in nanoseconds; a time's slot is time / step */
    int64_t first, last; /* the slots in use; first > last while there are none */
    int64_t changed;     /* the earliest slot written since the owner last reset this */
    ARRAY(struct history_series *) series;
};

struct history history_new(int64_t step, bool rolls);
void history_free(struct history *history);

struct history_series *history_add_series(struct history *history, bool flags);

/* A series' times must not go back. If `joined`, the empty slots since its last value are
 * interpolated; otherwise they stay a gap. */
void history_add(struct history *history, struct history_series *series, int64_t time, float value,
                 bool joined);

/* The mean or union of `count` slots from `slot` on; NaN if they are all empty. */
float history_series_read(const struct history_series *series, int64_t slot, int64_t count);
