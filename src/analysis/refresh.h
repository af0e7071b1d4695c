/* Finds how often a sensor really updates, from the times at which its value changes. */
#pragma once

#include <stdint.h>

enum { REFRESH_BINS = 8 * 16 };

/* A zeroed struct has seen nothing. */
struct refresh {
    int64_t last_change;
    struct {
        int64_t count;
        int64_t total;
    } bins[REFRESH_BINS];
};

void refresh_changed(struct refresh *refresh, int64_t time);

/* UNKNOWN if the changes show no period, or none longer than the time between readings. */
int64_t refresh_period(const struct refresh *refresh, int64_t reading_interval);
