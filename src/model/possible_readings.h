/* Which readings of a device can be true: those within the metric table's range, and within what
 * the device's own power limit and memory size allow. */
#pragma once

#include "model/fact.h"
#include "model/samples.h"

/* Values are in their stored form. */
struct reading_bounds {
    int64_t most_power; /* for this kind of device */
    /* The highest of each so far, or 0. Power takes a while to follow a limit that is lowered. */
    int64_t power_limit, memory_size;
    int64_t counter;      /* the energy counter's last possible reading; UNKNOWN before the first */
    int64_t counter_time; /* when it took that value */
    int counter_faults;   /* impossible counter readings in a row */
};

struct reading_bounds bounds_new(const struct device *device);

/* Raises the bounds for a new power limit or memory size, and ignores any other metric. */
void bounds_learn(struct reading_bounds *bounds, enum metric metric, int64_t value);

/* Whether the value is possible; UNKNOWN always is. Each series must come in time order. */
bool bounds_admit(struct reading_bounds *bounds, enum metric metric, int64_t time, int64_t value);

/* A quick test of a whole batch, which changes nothing. If it returns false, each value must go
 * through bounds_learn() and bounds_admit(). */
bool bounds_plainly_admit(const struct reading_bounds *bounds, const struct samples *samples);

/* One impossible reading of the energy counter may just have been taken late. After two in a row,
 * the counter is not trusted. */
static inline bool bounds_counter_is_broken(const struct reading_bounds *bounds)
{
    return bounds->counter_faults >= 2;
}
