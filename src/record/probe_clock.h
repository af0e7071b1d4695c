/* Converts the probe's timestamps, in ticks of the cycle counter or the monotonic clock, to
 * nanoseconds on the timeline. The rate is measured repeatedly. An error is slewed away if that
 * changes the rate by less than 0.1%, and is otherwise stepped. */
#pragma once

#include "probe/core/layout.h"

struct probe_clock {
    bool cycles;
    int64_t base_ticks, base_time;
    double rate;                   /* nanoseconds a tick; 0 until it has been measured */
    int64_t last_ticks, last_time; /* the last measurement */
    int64_t period;                /* between measurements, in ns */
};

struct probe_clock probe_clock_start(bool cycles);

/* Measures the rate again if that is due. Call it before each round of conversions. */
void probe_clock_calibrate(struct probe_clock *clock);

/* Only the low PROBE_VALUE_BITS of `value` count, which covers hours on either side of the last
 * calibration. */
static inline int64_t probe_clock_to_time(const struct probe_clock *clock, uint64_t value)
{
    enum { SPARE = 64 - PROBE_VALUE_BITS };
    int64_t since = (int64_t)((value - (uint64_t)clock->base_ticks) << SPARE) >> SPARE;

    return clock->base_time + (int64_t)((double)since * clock->rate);
}
