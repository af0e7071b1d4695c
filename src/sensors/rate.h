/* Turns successive readings of a counter into a rate. A zeroed struct has seen none. */
#pragma once

#include <stdint.h>

struct rate {
    int64_t time;
    double count;
};

/* The counter's growth per second since the last result. `now` is in nanoseconds. Returns NaN for
 * the first reading, for one that comes too soon to be accurate, and when `count` is NaN or has
 * fallen. Give counters that were read together the same `now`, so that their rates keep their
 * ratio. */
double rate_update(struct rate *rate, double count, int64_t now);
