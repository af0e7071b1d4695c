#include "record/ticks.h"

#include "base/clock.h"
#include "base/memory.h"

#define SHORTEST_PERIOD (2 * MILLISECOND)
#define LARGEST_CORRECTION 1e-3

/* Of a few tries, takes the one that was least disturbed. */
static void measure(struct ticks *ticks)
{
    int64_t quickest = INT64_MAX;

    for (int i = 0; i < 4; i++) {
        int64_t before = clock_now(), count = probe_ticks(ticks->cycles), after = clock_now();
        if (after - before < quickest) {
            quickest = after - before;
            ticks->last_ticks = count;
            ticks->last_time = before + quickest / 2;
        }
    }
}

struct ticks ticks_start(bool cycles)
{
    struct ticks ticks = {.cycles = cycles, .period = SHORTEST_PERIOD};

    measure(&ticks);
    return ticks;
}

void ticks_calibrate(struct ticks *ticks)
{
    const struct ticks old = *ticks;

    if (!ticks->cycles) {
        ticks->base_time = clock_now();
        ticks->base_ticks = clock_to_monotonic(ticks->base_time);
        ticks->rate = 1;
        return;
    }
    if (old.rate > 0 && clock_now() < old.last_time + old.period)
        return;
    struct timespec soonest = clock_deadline(old.last_time + SHORTEST_PERIOD);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &soonest, NULL);
    measure(ticks);

    int64_t elapsed = ticks->last_time - old.last_time;
    int64_t expected = ticks_to_time(&old, (uint64_t)ticks->last_ticks);
    ticks->period = MIN(2 * elapsed, SECOND);
    double correction = (double)(ticks->last_time - expected) / (double)(2 * ticks->period);
    bool smooth =
        old.rate > 0 && correction > -LARGEST_CORRECTION && correction < LARGEST_CORRECTION;

    ticks->base_ticks = ticks->last_ticks;
    ticks->base_time = smooth ? expected : ticks->last_time;
    ticks->rate = (double)elapsed / (double)MAX(ticks->last_ticks - old.last_ticks, 1) *
                  (smooth ? 1 + correction : 1);
}
