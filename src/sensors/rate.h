/* Turns successive readings of a counter into a rate. A zeroed struct has seen none. */
#pragma once

#include <stdint.h>

struct rate {
    int64_t time;
    double count;
};

/* Per second since the last result. NaN for the first reading, for one that comes too soon to
 * mean anything, and when `count` is NaN or has fallen. Counters that were read together
 * share one `now`, so that their rates keep their ratio. */
double rate_update(struct rate *rate, double count, int64_t now);
