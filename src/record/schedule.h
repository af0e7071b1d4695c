/* When, and on which lane, a reader is called. */
#pragma once

#include "sensors/sensor.h"

enum lane_kind {
    LANE_TICK,     /* calls that take a small part of a tick */
    LANE_SLOW,     /* up to a few milliseconds */
    LANE_BLOCKING, /* tens of milliseconds */
    LANE_DISCOVERY,
    LANE_KINDS,
};

/* Every deadline is the origin plus a multiple of the interval, so none drifts. */
struct schedule {
    int64_t origin;
    int64_t interval;
    bool low_overhead;
};

enum lane_kind schedule_lane(const struct schedule *schedule, const struct reader *reader);

/* A multiple of the interval. */
int64_t schedule_period(const struct schedule *schedule, const struct reader *reader);

/* If it is low_overhead, a short period is stretched until calls of this cost take a small part of
 * it. Some drivers make the job's launches wait while they answer. */
int64_t schedule_afford(const struct schedule *schedule, int64_t period, int64_t cost);

/* The first deadline after `now`. Slow readers are called more often early on, so that a short job
 * is seen too. */
int64_t schedule_next(const struct schedule *schedule, int64_t period, int64_t now);

/* Between two ticks, when a call that began on the first should long have returned. */
int64_t schedule_next_watch(const struct schedule *schedule, int64_t now);
