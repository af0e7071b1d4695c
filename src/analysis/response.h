/* How a power sensor sees the past: a reading is the mean over a window that ended a little
 * earlier, or a mean that fades as a capacitor's charge does. */
#pragma once

#include "analysis/shares.h"

struct response {
    int64_t window; /* or, if it fades, the time constant */
    int64_t lag;
    int64_t period; /* between updates */
    bool fades;
    bool clear; /* the data told it from the others */
};

/* Sets how much of a reading each kind made. Overlap aside, they add up to 1. */
void response_apply(const struct response *response, struct shares *shares,
                    const struct power_reading *reading, double *parts);

/* The one that explains the readings best. `period` may be UNKNOWN. */
struct response response_find(struct shares *shares, int64_t period);
