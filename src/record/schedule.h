/* When, and on which of the sampler's threads, a reader is called. */
#pragma once

#include "sensors/sensor.h"

#define SCHEDULE_NEVER INT64_MAX

enum thread_class {
    THREAD_TICK,      /* calls that take a small part of a tick */
    THREAD_SLOW,      /* up to a few milliseconds */
    THREAD_BLOCKING,  /* tens of milliseconds */
    THREAD_DISCOVERY, /* starting drivers and finding devices */
    THREAD_CLASSES,
};

/* Every deadline is the origin plus a multiple of the interval, so none drifts. */
struct schedule {
    int64_t origin;
    int64_t interval;
    bool low_overhead;
};

enum thread_class schedule_class(const struct schedule *schedule, const struct reader *reader);

/* How often to call the reader: a multiple of the interval. */
int64_t schedule_period(const struct schedule *schedule, const struct reader *reader);

/* With `low_overhead`, stretches a short period until calls of this cost take 1% of it. Some
 * drivers make the job's launches wait while they answer. */
int64_t schedule_afford(const struct schedule *schedule, int64_t period, int64_t cost);

/* The first deadline after `now`. Slow readers are called more often early on, so that a short job
 * is seen too. */
int64_t schedule_next(const struct schedule *schedule, int64_t period, int64_t now);

/* When the watchdog next looks for overdue calls: between two ticks, by which time a call that
 * began on the first should long have returned. */
int64_t schedule_next_check(const struct schedule *schedule, int64_t now);
