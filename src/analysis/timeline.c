#include "analysis/timeline.h"

struct lane {
    struct series series[METRIC_COUNT];
};

struct timeline {
    struct sink sink;
    struct metric_set metrics;
    int64_t interval;
    ARRAY(struct lane *) lanes; /* by device id */
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct timeline *timeline = (struct timeline *)sink;

    if (fact->kind == FACT_JOB)
        timeline->interval = fact->job.interval;
    if (fact->kind != FACT_DEVICE ||
        (fact->device.kind != DEVICE_GPU && fact->device.kind != DEVICE_HOST))
        return;
    ARRAY_REACH(timeline->lanes, fact->device.id);
    struct lane **lane = &timeline->lanes.at[fact->device.id];
    if (*lane)
        return;
    *lane = memory_new(sizeof **lane);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        (*lane)->series[metric].cadence = cadence_new(timeline->interval, metric);
}

static inline bool absorb(struct timeline_point *into, const struct timeline_point *point,
                          int shift)
{
    if (into->first >> shift != point->first >> shift)
        return false;
    into->last = point->last;
    into->min = MIN(into->min, point->min);
    into->max = MAX(into->max, point->max);
    into->sum += point->sum;
    into->count += point->count;
    return true;
}

static void thin(struct series *series)
{
    struct timeline_point *points = series->points.at;

    while (series->points.count > TIMELINE_POINTS_MAX) {
        size_t last = 0;
        series->shift++;
        for (size_t i = 1; i < series->points.count; i++) {
            if (!absorb(&points[last], &points[i], series->shift))
                points[++last] = points[i];
        }
        series->points.count = last + 1;
    }
}

static void add(struct series *series, int64_t time, int64_t value)
{
    struct timeline_point point = {time, time, value, value, (double)value, 1, true};

    if (series->points.count > 0) {
        struct timeline_point *last = &series->points.at[series->points.count - 1];
        if (time < last->last)
            return;
        point.after_gap = cadence_is_gap(&series->cadence, time - last->last);
        if (absorb(last, &point, series->shift))
            return;
    }
    ARRAY_PUSH(series->points, point);
    thin(series);
}

static struct lane *find_lane(const struct timeline *timeline, int device)
{
    return (size_t)device < timeline->lanes.count ? timeline->lanes.at[device] : NULL;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct timeline *timeline = (struct timeline *)sink;
    struct lane *lane = find_lane(timeline, samples->device);

    for (size_t column = 0; lane && column < samples->width; column++) {
        if (!metric_set_has(timeline->metrics, samples->metric[column]))
            continue;
        for (size_t row = 0; row < samples->rows; row++) {
            int64_t value = samples->value[row * samples->width + column];
            if (value != UNKNOWN)
                add(&lane->series[samples->metric[column]], samples->time[row], value);
        }
    }
}

struct timeline *timeline_new(struct metric_set metrics)
{
    struct timeline *timeline = memory_new(sizeof *timeline);
    timeline->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    timeline->metrics = metrics;
    return timeline;
}

struct sink *timeline_sink(struct timeline *timeline)
{
    return &timeline->sink;
}

const struct series *timeline_series(const struct timeline *timeline, int device,
                                     enum metric metric)
{
    const struct lane *lane = metric == METRIC_NONE ? NULL : find_lane(timeline, device);
    return lane && lane->series[metric].points.count ? &lane->series[metric] : NULL;
}

void timeline_free(struct timeline *timeline)
{
    FOR_EACH(lane, timeline->lanes) {
        for (enum metric metric = 0; *lane && metric < METRIC_COUNT; metric++)
            free((*lane)->series[metric].points.at);
        free(*lane);
    }
    free(timeline->lanes.at);
    free(timeline);
}
