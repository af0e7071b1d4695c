#include "record/probe_clock.h"

#include "base/clock.h"
#include "base/memory.h"

#define SHORTEST_PERIOD (2 * MILLISECOND)
#define LARGEST_CORRECTION 1e-3

/* Of a few tries, takes the one that was least disturbed. */
static void measure(struct probe_clock *clock)
{
    int64_t quickest = INT64_MAX;

    for (int i = 0; i < 4; i++) {
        int64_t before = clock_now(), count = probe_ticks(clock->cycles), after = clock_now();
        if (after - before < quickest) {
            quickest = after - before;
            clock->last_ticks = count;
            clock->last_time = before + quickest / 2;
        }
    }
}

struct probe_clock probe_clock_start(bool cycles)
{
    struct probe_clock clock = {.cycles = cycles, .period = SHORTEST_PERIOD};

    measure(&clock);
    return clock;
}

void probe_clock_calibrate(struct probe_clock *clock)
{
    const struct probe_clock old = *clock;

    if (!clock->cycles) {
        clock->base_time = clock_now();
        clock->base_ticks = clock_to_monotonic(clock->base_time);
        clock->rate = 1;
        return;
    }
    if (old.rate > 0 && clock_now() < old.last_time + old.period)
        return;
    struct timespec soonest = clock_deadline(old.last_time + SHORTEST_PERIOD);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &soonest, NULL);
    measure(clock);

    int64_t elapsed = clock->last_time - old.last_time;
    int64_t expected = probe_clock_to_time(&old, (uint64_t)clock->last_ticks);
    clock->period = MIN(2 * elapsed, SECOND);
    double correction = (double)(clock->last_time - expected) / (double)(2 * clock->period);
    bool smooth =
        old.rate > 0 && correction > -LARGEST_CORRECTION && correction < LARGEST_CORRECTION;

    clock->base_ticks = clock->last_ticks;
    clock->base_time = smooth ? expected : clock->last_time;
    clock->rate = (double)elapsed / (double)MAX(clock->last_ticks - old.last_ticks, 1) *
                  (smooth ? 1 + correction : 1);
}
