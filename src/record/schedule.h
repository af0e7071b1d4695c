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

/* With `low_overhead`, lengthens the period until a call of this cost takes 1% of it, but not
 * beyond about 100 ms. Some drivers make the job's launches wait while they answer. */
int64_t schedule_lengthen_for_cost(const struct schedule *schedule, int64_t period, int64_t cost);

/* The first deadline after `now`. A long period is shortened at the start of a recording, so that a
 * short job gets readings too. */
int64_t schedule_next(const struct schedule *schedule, int64_t period, int64_t now);

/* When the watchdog next looks for overdue calls. That is 50 ms after a tick, by which time a quick
 * call that began on the tick should have returned. */
int64_t schedule_next_check(const struct schedule *schedule, int64_t now);
