#include "analysis/telemetry/utilization_history.h"

#include "base/clock.h"

#define BUSY 0.05 /* below this, the idle-gpu rule calls a GPU idle */
#define HEAVY_LOAD 0.8
#define LOW_CLOCK 0.4 /* of the maximum clock; base and application clocks are above it */

static void take_use(struct utilization_history *history, int64_t time, double use)
{
    int64_t wait = time - history->last_time;
    bool joined = history->first_time && wait > 0 && wait <= history->longest_wait;

    history->first_time = history->first_time ? history->first_time : MAX(time, 1);
    if (joined && !history->active.start) {
        history->lead_seconds += clock_seconds(wait);
    } else if (joined) {
        history->seconds += clock_seconds(wait);
        history->busy_seconds += clock_seconds(wait) * (use + history->last_use) / 2;
    }
    history->last_time = time;
    history->last_use = use;
    if (use < BUSY)
        return;
    history->active =
        (struct interval){history->active.start ? history->active.start : MAX(time, 1), time};
    history->active_seconds = history->seconds;
    history->active_busy_seconds = history->busy_seconds;
}

static void add_throttled_sample(struct throttle_stats *throttle, int64_t time, int64_t clock)
{
    throttle->when = (struct interval){throttle->count++ ? throttle->when.start : time, time};
    throttle->clocked += clock > 0;
    throttle->clocks += (double)clock;
}

static void take_clock(struct utilization_history *history, int64_t time, int64_t clock)
{
    history->last_clock = clock;
    if (!history->best_clock || history->last_use < HEAVY_LOAD)
        return;
    history->loaded_samples++;
    if ((double)clock <= LOW_CLOCK * (double)history->best_clock)
        add_throttled_sample(&history->low_clock, time, clock);
}

void utilization_history_add(struct utilization_history *history, const struct samples *samples)
{
    int use = samples_column(samples, METRIC_UTIL),
        clock = samples_column(samples, METRIC_SM_CLOCK),
        best = samples_column(samples, METRIC_SM_CLOCK_MAX),
        reasons = samples_column(samples, METRIC_THROTTLE);
    double whole = (double)metric_store(METRIC_UTIL, 100);

    for (size_t row = 0; row < samples->rows; row++) {
        const int64_t *value = samples->value + row * samples->width;
        if (use >= 0 && value[use] >= 0)
            take_use(history, samples->time[row], (double)value[use] / whole);
        if (best >= 0 && value[best] > 0)
            history->best_clock = value[best];
        if (clock >= 0 && value[clock] > 0)
            take_clock(history, samples->time[row], value[clock]);
        if (reasons < 0 || value[reasons] < 0)
            continue;
        if (value[reasons] & THROTTLE_HARMFUL)
            add_throttled_sample(&history->harmful, samples->time[row], history->last_clock);
        else if (value[reasons] & THROTTLE_POWER_CAP &&
                 (!history->last_time || history->last_use >= BUSY))
            add_throttled_sample(&history->power_capped, samples->time[row], history->last_clock);
    }
}
