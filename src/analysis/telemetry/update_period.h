/* Finds how often a sensor really updates, from a histogram of the times between changes of its
 * value. */
#pragma once

#include <stdint.h>

enum { UPDATE_BINS = 8 * 16 };

/* Start from a zeroed one. */
struct update_times {
    int64_t last_change;
    struct {
        int64_t count;
        int64_t total; /* nanoseconds */
    } bins[UPDATE_BINS];
};

/* Takes a time at which the value changed. */
void update_times_add(struct update_times *updates, int64_t time);

/* In nanoseconds. UNKNOWN if the changes show no clear period, or one that is at most 1.5 reading
 * intervals or is over 1.5 s. */
int64_t update_period(const struct update_times *updates, int64_t reading_interval);
