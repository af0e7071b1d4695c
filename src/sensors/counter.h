/* A file that counts microjoules, read as an energy counter and, by differencing, as power. */
#pragma once

#include "sensors/sensor.h"

struct counter {
    int fd;
    double range;   /* microjoules at which the counter wraps to 0; NaN if unknown */
    double carried; /* microjoules added for all wraps so far */
    double last;
    int64_t changed; /* when the file took the value `last`; 0 before the first reading */
};

/* Adds energy and power to `out`. Returns whether the energy differs from the last reading. */
bool counter_read(struct counter *counter, struct reading *out);

/* Adds a reader for a counter, and takes over `fd`. */
void counter_add(struct registry *registry, int device, int fd, double range, int64_t period);
