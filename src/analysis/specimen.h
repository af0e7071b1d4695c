/* What the energy fit keeps of each GPU: its fresh power readings, and its work. Past a limit it
 * keeps every second block of time, then every fourth, so memory is bounded and the whole run is
 * still represented. Power and work may come in either order. */
#pragma once

#include "analysis/busy.h"

enum { BLOCK_SHIFT = 32 }; /* 4.3 s */

struct power_reading {
    int64_t time;
    float watts;
    uint32_t wait_us : 30; /* the sensor took it within this long before `time` */
    uint32_t busy : 1;     /* utilisation was above 0 */
};

struct piece {
    int64_t start, end;
    uint32_t row : 31; /* in the ledger of kernels, or of transfers */
    uint32_t is_transfer : 1;
    uint32_t path;
};

struct specimen {
    ARRAY(struct power_reading) readings;
    ARRAY(struct piece) pieces;
    struct interval traced; /* from its first work to its last; `end` is 0 if it had none */
    struct power_reading last_poll;
    int64_t last_fresh;
    int64_t stride,
        anchor;     /* one block in stride + 1 is kept, starting with the one at this time */
    int64_t cut_at; /* if not 0, no later work is kept */
    bool busy;
};

/* Zero it. */
struct specimens {
    ARRAY(struct specimen) by_device;
    size_t readings, pieces;
};

struct specimen *specimens_reach(struct specimens *specimens, int device);

/* `traced` is the span of all events so far, whose readings are the last to be given up. */
void specimens_add_samples(struct specimens *specimens, const struct samples *samples,
                           struct interval traced);
void specimens_add_piece(struct specimens *specimens, int device, struct piece piece);

/* Gives the work of one to another that has none. */
void specimens_move_work(struct specimens *specimens, int from, int to);

void specimens_clear(struct specimens *specimens, struct specimen *specimen);
void specimens_free(struct specimens *specimens);
