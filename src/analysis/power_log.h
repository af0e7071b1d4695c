/* A sink that keeps each GPU's fresh power readings until its operations are known. A poll is
 * *fresh* if its value has changed, or has stood so long that the sensor must have updated. A long
 * log goes to TMPDIR. */
#pragma once

#include "analysis/result/result.h"

/* The part of a span for which the power must be known, for the span to have an energy. */
#define POWER_KNOWN_SHARE 0.9

struct power_reading {
    int64_t time;
    float watts;
    uint32_t wait_us : 30; /* the sensor took the reading within this long before `time` */
    uint32_t busy : 1;     /* utilization was above 0 */
};

struct power_log *power_log_new(void);
struct sink *power_log_sink(struct power_log *log);

/* How many fresh readings a device has; with -1, how many all devices have. */
size_t power_log_count(const struct power_log *log, int device);

/* The device's last poll, whether or not it was fresh. The device must have readings. */
struct power_reading power_log_last_poll(const struct power_log *log, int device);

/* Calls `take` with each of the device's fresh readings, in time order. Fails on an I/O error in
 * TMPDIR. */
bool power_log_read(struct power_log *log, int device,
                    void (*take)(void *context, const struct power_reading *reading), void *context,
                    struct error *error);

/* Says that the GPU drew `watts` from the last call's time up to `until`, which may be earlier than
 * that. `watts` is negative if the power is unknown. */
typedef void power_walker(void *context, int64_t until, double watts);

/* Walks through the readings of a GPU that has some, as a step function. They are moved earlier by
 * the sensor's delay, if the fit found it. */
void power_log_walk(struct power_log *log, const struct result *result,
                    const struct device_result *gpu, power_walker *advance, void *context);

void power_log_free(struct power_log *log);
