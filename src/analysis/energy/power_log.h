/* A sink that keeps each GPU's fresh power readings until its operations are known. A poll is
 * *fresh* if its value has changed, or has stood so long that the sensor must have updated. A long
 * log goes to TMPDIR. */
#pragma once

#include "model/sink.h"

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

void power_log_free(struct power_log *log);
