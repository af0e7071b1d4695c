/* The report's series, on one grid and in the form that the dashboard's charts take. */
#include <math.h>

#include "base/text.h"
#include "report/html/parts.h"

enum { SLOTS_MAX = 1500, SLOTS_LEAST = 16, VALUES_MAX = 150000 };

struct grid {
    int64_t start, step, slots;
};

static double mean_of(const struct series_point *point)
{
    return point->sum / point->count;
}

/* The mean of the points in a slot or, if it has none, the line between its neighbours. `*next` is
 * the first point that is not before the slot. */
static double read_slot(const struct series *series, size_t *next, int64_t from, int64_t to)
{
    const struct series_point *points = series->points.at;
    double sum = 0, count = 0;

    while (*next < series->points.count && points[*next].last < from)
        ++*next;
    for (size_t i = *next; i < series->points.count && points[i].first < to; i++) {
        sum += points[i].sum;
        count += points[i].count;
    }
    if (count > 0 || *next == 0 || *next == series->points.count || points[*next].after_gap)
        return count > 0 ? sum / count : NAN;
    const struct series_point *before = &points[*next - 1], *after = &points[*next];
    return mean_of(before) + (mean_of(after) - mean_of(before)) * (double)(from - before->last) /
                                 (double)(after->first - before->last);
}

static void add_value(struct buffer *out, const char *before, double value)
{
    if (isfinite(value))
        buffer_printf(out, "%s%.4g", before, value);
    else
        buffer_printf(out, "%snull", before);
}

static void put_device(json_object *devices, const struct device_result *device,
                       const struct chart_series *charts, struct grid grid)
{
    char id[16];

    TEXT_FORMAT(id, "%d", device->device.id);
    json_object *metrics = put(devices, id, json_object_new_object());
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct series *series = chart_series_find(charts, device->device.id, metric);
        struct buffer values = {0};
        size_t next = 0;
        /* A trace's own utilization would be a blur of its strip of causes. */
        if (!series || !device->stats[metric])
            continue;
        add_value(&values, "[", device_result_mean(device, metric));
        for (int64_t at = grid.start; at < grid.start + grid.slots * grid.step; at += grid.step)
            add_value(&values, ",",
                      metric_in_units(metric, read_slot(series, &next, at, at + grid.step)));
        buffer_add_char(&values, ']');
        put_raw(metrics, metric_table[metric].name, &values);
    }
}

void html_put_readings(json_object *root, const struct result *result,
                       const struct chart_series *charts, struct interval span)
{
    int64_t series = 1, origin = result_origin(result);

    FOR_EACH(device, result->telemetry.devices) {
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            series += chart_series_find(charts, (*device)->device.id, metric) != NULL;
    }
    int64_t step =
        (span.end - span.start) / MIN(MAX(VALUES_MAX / series, SLOTS_LEAST), SLOTS_MAX) + 1;
    int64_t first = (span.start - origin) / step - (span.start < origin),
            last = (span.end - origin) / step;
    json_object *readings = put(root, "readings", json_object_new_object()),
                *devices = put(readings, "devices", json_object_new_object());

    put_count(readings, "generation", 0);
    put_count(readings, "step_ns", step);
    put(readings, "first", json_object_new_int64(first));
    put(readings, "from", json_object_new_int64(first));
    put(readings, "last", json_object_new_int64(last));
    put(readings, "cores", json_object_new_array());
    FOR_EACH(device, result->telemetry.devices) {
        if ((*device)->device.kind == DEVICE_GPU || (*device)->device.kind == DEVICE_HOST)
            put_device(devices, *device, charts,
                       (struct grid){origin + first * step, step, last - first + 1});
    }
}
