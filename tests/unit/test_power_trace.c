/* Which rows begin a power trace, when its sensors start at different times. */
#include "unit.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "export/power_trace.h"

struct sample {
    int64_t milliseconds;
    enum metric metric;
    double value; /* in the metric's units; NaN if the sensor had no answer */
};

static void send_sample(struct sink *trace, const struct sample *sample)
{
    int64_t time = SECOND + sample->milliseconds * MILLISECOND;
    int64_t value = isnan(sample->value)
                        ? UNKNOWN
                        : llround(sample->value / metric_in_units(sample->metric, 1));
    struct samples samples = {.ticks = sample->metric == METRIC_POWER,
                              .width = 1,
                              .metric = {sample->metric},
                              .rows = 1,
                              .time = &time,
                              .value = &value};

    trace->samples(trace, &samples);
}

static void assert_rows(const struct sample *samples, size_t count, const char *expected)
{
    static const char headings_end[] = "Util.mem(%)\n";
    struct output output = {.fd = file_open_scratch()};
    struct device gpu = {.vendor = VENDOR_AMD};
    struct sink *trace = power_trace_new(&output, &gpu, 100 * MILLISECOND);
    char text[1024] = "";

    for (size_t i = 0; i < count; i++) {
        send_sample(trace, &samples[i]);
        trace->flush(trace);
    }
    power_trace_end(trace);
    power_trace_close(trace, NAN);
    assert_true(pread(output.fd, text, sizeof text - 1, 0) > 0);
    output_close(&output);
    const char *headings = strstr(text, headings_end);
    assert_string_equal(headings ? headings + strlen(headings_end) : text, expected);
}

TEST(a_late_sensor_costs_no_row)
{
    static const struct sample samples[] = {{0, METRIC_POWER, 250}, {100, METRIC_POWER, 251},
                                            {150, METRIC_TEMP, 58}, {200, METRIC_POWER, 252},
                                            {250, METRIC_TEMP, 59}, {300, METRIC_POWER, 253}};

    assert_rows(samples, LENGTH(samples),
                "0.000000 250 58 NaN NaN\n"
                "0.100000 251 58 NaN NaN\n"
                "0.200000 252 58 NaN NaN\n"
                "0.300000 253 59 NaN NaN\n");
}

TEST(a_much_later_reading_does_not_stand_for_the_first_rows)
{
    static const struct sample samples[] = {
        {0, METRIC_POWER, 250}, {900, METRIC_TEMP, 58}, {1000, METRIC_POWER, 251}};

    assert_rows(samples, LENGTH(samples),
                "0.000000 250 NaN NaN NaN\n"
                "1.000000 251 58 NaN NaN\n");
}

/* Power that is worked out from an energy counter has no first value. */
TEST(the_rows_start_with_the_first_power)
{
    static const struct sample samples[] = {
        {0, METRIC_TEMP, 58}, {1, METRIC_POWER, NAN}, {100, METRIC_POWER, 251}};

    assert_rows(samples, LENGTH(samples), "0.000000 251 58 NaN NaN\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_sensor_costs_no_row),
        cmocka_unit_test(a_much_later_reading_does_not_stand_for_the_first_rows),
        cmocka_unit_test(the_rows_start_with_the_first_power),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
