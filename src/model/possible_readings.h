/* Which readings of a device can be true: those within the metric table's range, and within what
 * the device's own power limit and memory size allow. */
#pragma once

#include "model/fact.h"
#include "model/samples.h"

/* Values are in their stored form. */
struct reading_bounds {
    int64_t most_power; /* for this kind of device */
    /* The highest so far, or 0. A limit that is lowered takes a while to show in the power. */
    int64_t power_limit, memory_size;
    int64_t counter;      /* the energy counter's last possible reading; UNKNOWN before the first */
    int64_t counter_time; /* when it took that value */
    int counter_faults;   /* impossible readings since */
};

struct reading_bounds bounds_new(const struct device *device);

/* Takes note of a power limit or a memory size, and passes over anything else. */
void bounds_learn(struct reading_bounds *bounds, enum metric metric, int64_t value);

/* Each series must come in time order. UNKNOWN is admitted. */
bool bounds_admit(struct reading_bounds *bounds, enum metric metric, int64_t time, int64_t value);

/* A quick test of a whole batch, which changes nothing. If it fails, each row must be put through
 * the two functions above. */
bool bounds_plainly_admit(const struct reading_bounds *bounds, const struct samples *samples);

/* One odd reading of a counter may only have been made late. After two, its sum cannot be trusted.
 */
static inline bool bounds_counter_is_broken(const struct reading_bounds *bounds)
{
    return bounds->counter_faults >= 2;
}
