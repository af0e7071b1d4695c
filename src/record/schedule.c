#include "record/schedule.h"

#include "base/memory.h"

#define EARLIEST_PERIOD (100 * MILLISECOND)
#define WATCHDOG_DELAY (50 * MILLISECOND)

enum { TICK_SHARE = 100 }; /* A call on the tick thread takes at most this part of a tick. */

enum thread_class schedule_class(const struct schedule *schedule, const struct reader *reader)
{
    if (reader->cost <= MIN(schedule->interval / TICK_SHARE, MILLISECOND))
        return THREAD_TICK;
    if (reader->cost <= 10 * MICROSECOND)
        return THREAD_TICK;
    return reader->cost < 10 * MILLISECOND ? THREAD_SLOW : THREAD_BLOCKING;
}

static int64_t whole_ticks(const struct schedule *schedule, int64_t duration)
{
    return MAX((duration + schedule->interval - 1) / schedule->interval, 1) * schedule->interval;
}

int64_t schedule_period(const struct schedule *schedule, const struct reader *reader)
{
    int64_t period = DAY;

    if (reader->period)
        return whole_ticks(schedule, reader->period);
    FOR_EACH_METRIC(metric, reader->metrics)
        period = MIN(period, metric_table[metric].period);
    return whole_ticks(schedule, period);
}

int64_t schedule_lengthen_for_cost(const struct schedule *schedule, int64_t period, int64_t cost)
{
    return schedule->low_overhead
               ? MAX(period, whole_ticks(schedule, MIN(cost * TICK_SHARE, EARLIEST_PERIOD)))
               : period;
}

int64_t schedule_next(const struct schedule *schedule, int64_t period, int64_t now)
{
    int64_t elapsed = now - schedule->origin;

    if (period > schedule->interval && elapsed < 2 * period) {
        int64_t early = whole_ticks(schedule, EARLIEST_PERIOD);
        while (4 * early <= elapsed)
            early *= 2;
        period = MIN(period, early);
    }
    return schedule->origin + (elapsed / period + 1) * period;
}

int64_t schedule_next_check(const struct schedule *schedule, int64_t now)
{
    int64_t period = MIN(whole_ticks(schedule, EARLIEST_PERIOD), SECOND);
    int64_t elapsed = now - schedule->origin + period - WATCHDOG_DELAY;
    return schedule->origin + elapsed / period * period + WATCHDOG_DELAY;
}
