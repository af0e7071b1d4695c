#include "analysis/stats/series_stats.h"
#include "analysis/views/chart_series.h"
#include "model/device.h"
#include "unit.h"

enum { COUNT = 20000 };

static int64_t times[COUNT], values[COUNT];

static struct samples batch(size_t from, size_t rows)
{
    return (struct samples){.width = 1,
                            .metric = {METRIC_UTIL},
                            .rows = rows,
                            .time = times + from,
                            .value = values + from};
}

TEST(the_mean_is_the_trapezoid_mean_however_it_is_batched)
{
    for (int round = 0; round < 100; round++) {
        size_t count = 2 + (size_t)random_below(300);
        struct series_stats stats = series_stats_new(gap_detector_new(SECOND, METRIC_UTIL));
        double area = 0;
        int64_t most = 0;

        for (size_t i = 0; i < count; i++) {
            times[i] = (i ? times[i - 1] : 0) + 1 + random_below(4 * SECOND);
            values[i] = random_below(10000);
            most = MAX(most, values[i]);
            area +=
                i ? (double)(values[i] + values[i - 1]) / 2 * (double)(times[i] - times[i - 1]) : 0;
        }
        for (size_t from = 0, rows; from < count; from += rows) {
            rows = 1 + (size_t)random_below((int64_t)(count - from));
            struct samples samples = batch(from, rows);
            series_stats_add(&stats, &samples, 0);
        }
        assert_near(series_stats_mean(&stats), area / (double)(times[count - 1] - times[0]), 1e-6);
        assert_int_equal(stats.max, most);
    }
}

TEST(thinning_keeps_every_extreme_and_a_long_gap)
{
    for (int round = 0; round < 10; round++) {
        struct chart_series *charts = chart_series_new(METRIC_SET(METRIC_UTIL));
        struct job job = {.interval = SECOND};
        struct device gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, 0);
        int64_t spike = random_below(COUNT), dip = (spike + 1 + random_below(COUNT - 1)) % COUNT;
        int64_t gap = 1 + random_below(COUNT - 1), least = INT64_MAX, most = 0, kept = 0,
                stretches = 0;

        for (int64_t i = 0; i < COUNT; i++) {
            times[i] = i * SECOND + (i >= gap ? HOUR : 0);
            values[i] = i == spike ? 9999 : i == dip ? 1 : 5000 + random_below(10);
        }
        struct samples samples = batch(0, COUNT);
        gpu.id = 0;
        sink_job(chart_series_sink(charts), &job);
        sink_device(chart_series_sink(charts), &gpu);
        sink_samples(chart_series_sink(charts), &samples);

        const struct series *series = chart_series_find(charts, 0, METRIC_UTIL);
        FOR_EACH(point, series->points) {
            least = MIN(least, point->min);
            most = MAX(most, point->max);
            kept += point->count;
            stretches += point->after_gap;
        }
        assert_in_range(series->points.count, SERIES_POINTS_MAX / 3, SERIES_POINTS_MAX);
        assert_int_equal(least, 1);
        assert_int_equal(most, 9999);
        assert_int_equal(kept, COUNT);
        assert_int_equal(stretches, 2);
        chart_series_free(charts);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mean_is_the_trapezoid_mean_however_it_is_batched),
        cmocka_unit_test(thinning_keeps_every_extreme_and_a_long_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
