#include "analysis/views/chart_series.h"

struct device_series {
    struct series series[METRIC_COUNT];
};

struct chart_series {
    struct sink sink;
    struct metric_set metrics;
    int64_t interval;
    ARRAY(struct device_series *) devices; /* by device id */
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct chart_series *charts = (struct chart_series *)sink;

    if (fact->kind == FACT_JOB)
        charts->interval = fact->job.interval;
    if (fact->kind != FACT_DEVICE ||
        (fact->device.kind != DEVICE_GPU && fact->device.kind != DEVICE_HOST))
        return;
    ARRAY_EXTEND(charts->devices, fact->device.id);
    struct device_series **its = &charts->devices.at[fact->device.id];
    if (*its)
        return;
    *its = memory_new(sizeof **its);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        (*its)->series[metric].gap_detector = gap_detector_new(charts->interval, metric);
}

static inline bool absorb(struct series_point *into, const struct series_point *point, int shift)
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
    struct series_point *points = series->points.at;

    while (series->points.count > SERIES_POINTS_MAX) {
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
    struct series_point point = {time, time, value, value, (double)value, 1, true};

    if (series->points.count > 0) {
        struct series_point *last = &series->points.at[series->points.count - 1];
        if (time < last->last)
            return;
        point.after_gap = gap_detector_is_gap(&series->gap_detector, time - last->last);
        if (absorb(last, &point, series->shift))
            return;
    }
    ARRAY_PUSH(series->points, point);
    thin(series);
}

static struct device_series *find_device(const struct chart_series *charts, int device)
{
    return (size_t)device < charts->devices.count ? charts->devices.at[device] : NULL;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct chart_series *charts = (struct chart_series *)sink;
    struct device_series *its = find_device(charts, samples->device);

    for (size_t column = 0; its && column < samples->width; column++) {
        if (!metric_set_has(charts->metrics, samples->metric[column]))
            continue;
        for (size_t row = 0; row < samples->rows; row++) {
            int64_t value = samples->value[row * samples->width + column];
            if (value != UNKNOWN)
                add(&its->series[samples->metric[column]], samples->time[row], value);
        }
    }
}

struct chart_series *chart_series_new(struct metric_set metrics)
{
    struct chart_series *charts = memory_new(sizeof *charts);
    charts->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    charts->metrics = metrics;
    return charts;
}

struct sink *chart_series_sink(struct chart_series *charts)
{
    return &charts->sink;
}

const struct series *chart_series_find(const struct chart_series *charts, int device,
                                       enum metric metric)
{
    const struct device_series *its = metric == METRIC_NONE ? NULL : find_device(charts, device);
    return its && its->series[metric].points.count ? &its->series[metric] : NULL;
}

void chart_series_free(struct chart_series *charts)
{
    FOR_EACH(its, charts->devices) {
        for (enum metric metric = 0; *its && metric < METRIC_COUNT; metric++)
            free((*its)->series[metric].points.at);
        free(*its);
    }
    free(charts->devices.at);
    free(charts);
}
