/* Series on one grid of time slots, in fixed memory. A history that rolls forgets its oldest slots.
 * One that does not doubles their length instead, and so always holds everything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { HISTORY_SLOTS = 1500 };

struct strip {
    float cells[HISTORY_SLOTS]; /* a ring that ends at `last` */
    int64_t last;
    int64_t count; /* of the values in that slot */
    bool flags;    /* values are combined as bits, and not as a mean */
};

struct history {
    bool rolls;
    int64_t step;
    int64_t first, last; /* a time's slot is time / step; first > last while it is empty */
    int64_t changed;     /* the earliest slot written since the owner set this */
    ARRAY(struct strip *) strips;
};

struct history history_new(int64_t step, bool rolls);
void history_free(struct history *history);

struct strip *history_add_strip(struct history *history, bool flags);

/* A strip's times must not go back. If `joined`, a line is drawn from its last value. */
void history_add(struct history *history, struct strip *strip, int64_t time, float value,
                 bool joined);

/* What `count` slots hold together; NaN if nothing. */
float strip_read(const struct strip *strip, int64_t slot, int64_t count);
