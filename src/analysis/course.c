#include "analysis/course.h"

#include "base/clock.h"

#define BUSY 0.05 /* where idle-gpu leaves off */
#define HARD_AT_WORK 0.8
#define CRAWLING 0.4 /* of the best clock; base and application clocks are above it */

static void take_use(struct course *course, int64_t time, double use)
{
    int64_t wait = time - course->last_time;
    bool joined = course->first_time && wait > 0 && wait <= course->longest_wait;

    course->first_time = course->first_time ? course->first_time : MAX(time, 1);
    if (joined && !course->active.start) {
        course->lead_seconds += clock_seconds(wait);
    } else if (joined) {
        course->seconds += clock_seconds(wait);
        course->busy_seconds += clock_seconds(wait) * (use + course->last_use) / 2;
    }
    course->last_time = time;
    course->last_use = use;
    if (use < BUSY)
        return;
    course->active =
        (struct interval){course->active.start ? course->active.start : MAX(time, 1), time};
    course->active_seconds = course->seconds;
    course->active_busy_seconds = course->busy_seconds;
}

static void restrain(struct restraint *restraint, int64_t time, int64_t clock)
{
    restraint->when = (struct interval){restraint->count++ ? restraint->when.start : time, time};
    restraint->clocked += clock > 0;
    restraint->clocks += (double)clock;
}

static void take_clock(struct course *course, int64_t time, int64_t clock)
{
    course->last_clock = clock;
    if (!course->best_clock || course->last_use < HARD_AT_WORK)
        return;
    course->hard_at_work++;
    if ((double)clock <= CRAWLING * (double)course->best_clock)
        restrain(&course->crawling, time, clock);
}

void course_add(struct course *course, const struct samples *samples)
{
    int use = samples_column(samples, METRIC_UTIL),
        clock = samples_column(samples, METRIC_SM_CLOCK),
        best = samples_column(samples, METRIC_SM_CLOCK_MAX),
        reasons = samples_column(samples, METRIC_THROTTLE);
    double whole = (double)metric_store(METRIC_UTIL, 100);

    for (size_t row = 0; row < samples->rows; row++) {
        const int64_t *value = samples->value + row * samples->width;
        if (use >= 0 && value[use] >= 0)
            take_use(course, samples->time[row], (double)value[use] / whole);
        if (best >= 0 && value[best] > 0)
            course->best_clock = value[best];
        if (clock >= 0 && value[clock] > 0)
            take_clock(course, samples->time[row], value[clock]);
        if (reasons < 0 || value[reasons] < 0)
            continue;
        if (value[reasons] & THROTTLE_HARMFUL)
            restrain(&course->harmed, samples->time[row], course->last_clock);
        else if (value[reasons] & THROTTLE_POWER_CAP &&
                 (!course->last_time || course->last_use >= BUSY))
            restrain(&course->capped, samples->time[row], course->last_clock);
    }
}
