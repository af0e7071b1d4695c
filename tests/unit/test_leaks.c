/* `memory-growth`, on seeded made-up logs. */
#include "made_log.h"

/* Memory in GiB over time. What is left 0 is absent. */
struct curve {
    double base;
    double warm_up, warm_up_time;    /* it comes nearer and nearer to so much more */
    double leak, leak_from, leak_to; /* GiB per hour */
    double step_time;                /* the leak comes in steps */
    double tooth, tooth_time;        /* a sawtooth on top */
};

static double gib_at(const struct curve *curve, double time)
{
    double leaking = fmax(fmin(time, curve->leak_to ? curve->leak_to : time) - curve->leak_from, 0);

    if (curve->step_time)
        leaking -= fmod(leaking, curve->step_time);
    return curve->base + curve->leak * leaking / HOURS +
           (curve->warm_up ? curve->warm_up * (1 - exp(-time / curve->warm_up_time)) : 0) +
           (curve->tooth ? curve->tooth * fmod(time / curve->tooth_time, 1) : 0);
}

static void draw(struct made_log *log, struct curve curve)
{
    for (size_t row = 0; row < log->rows; row++)
        log->samples[0][row].gib = gib_at(&curve, (double)row * log->interval);
}

static void expect_leak(struct made_log *log, struct curve curve, double tolerance)
{
    draw(log, curve);
    struct result *result = analyze_log(log);
    const struct finding *growth = expect_only(result, "memory-growth");
    double rate = curve.leak / HOURS, left = (CAPACITY_GIB - gib_at(&curve, log->length)) / rate;

    assert_near(evidence(growth, "growth_bytes_per_s") / GIB, rate, tolerance * rate);
    assert_near(evidence(growth, "full_in_s"), left,
                2 * tolerance * left + (curve.tooth + 4 * log->memory_noise) / rate);
    assert_near(from_of(growth), curve.leak_from, log->length / 5);
    assert_says(growth->message.data, "will run out in");
    result_free(result);
}

static struct curve some_leak(void)
{
    return (struct curve){.base = uniform(4, 20), .leak = uniform(0.15, 0.9)};
}

TEST(a_linear_leak_gives_the_time_that_is_left)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        struct curve curve = some_leak();
        log.memory_noise = seed % 2 ? uniform(0, 0.5) : 0;
        curve.warm_up = seed % 3 ? uniform(1, 10) : 0;
        curve.warm_up_time = uniform(1, 20) * MINUTES;
        paint(&log, 7 * HOURS, 9 * HOURS, UNLOGGED);
        expect_leak(&log, curve, 0.06);
    }
}

TEST(a_leak_may_begin_late)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        expect_leak(
            &log,
            (struct curve){20, .leak = uniform(0.8, 1.2), .leak_from = uniform(5, 38) * HOURS},
            0.06);
    }
}

TEST(a_leak_may_come_in_steps_or_under_a_sawtooth)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log stepped = two_days(1), toothed = two_days(1);
        struct curve steps = some_leak(), teeth = some_leak();
        steps.step_time = uniform(0.2, 6) * HOURS;
        expect_leak(&stepped, steps, 0.1);
        teeth.tooth = uniform(1, 5);
        teeth.tooth_time = uniform(0.1, 3) * HOURS;
        expect_leak(&toothed, teeth, 0.12);
    }
}

TEST(a_minute_or_two_show_a_quick_leak)
{
    struct made_log log = made_log_new(90, 0.1, 1);

    expect_leak(&log, (struct curve){2, .leak = 360}, 0.02);
}

TEST(a_leak_that_ended_in_a_crash_or_a_hang_is_found)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        double end = uniform(3, 40) * HOURS;
        draw(&log, (struct curve){10, .leak = 69.5 * HOURS / end, .leak_to = end});
        paint(&log, end, INFINITY, seed % 2 ? ABSENT : HOLDING);
        struct result *result = analyze_log(&log);
        const struct finding *growth = find(result, "memory-growth");
        assert_non_null(growth);
        assert_near(to_of(growth), end, end / 20);
        assert_true(evidence(growth, "full_in_s") < end / 20);
        assert_says(growth->message.data,
                    seed % 2 ? "full when it was freed" : "full when the work stopped");
        assert_int_equal(find(result, "stalled") == NULL, seed % 2);
        assert_null(find(result, "memory-pressure"));
        result_free(result);
    }
}

TEST(a_leak_is_found_in_the_last_of_a_hosts_jobs)
{
    struct made_log log = made_log_new(TWO_DAYS, 10, 1);

    paint(&log, HOURS, 46 * HOURS, ABSENT);
    expect_leak(&log, (struct curve){10, .leak = 10, .leak_from = 46 * HOURS}, 0.02);
}

TEST(with_no_total_the_time_left_is_unknown)
{
    struct made_log log = two_days(1);

    log.left_out = METRIC_SET(METRIC_MEM_TOTAL);
    draw(&log, (struct curve){10, .leak = 0.3});
    struct result *result = analyze_log(&log);
    assert_true(isnan(evidence(expect_only(result, "memory-growth"), "full_in_s")));
    result_free(result);
}

static void expect_no_leak(struct curve curve)
{
    struct made_log log = two_days(1);

    log.memory_noise = random_below(2) ? uniform(0, 1) : 0;
    draw(&log, curve);
    expect_healthy(&log);
}

TEST(a_warm_up_that_levels_off_is_no_leak)
{
    for (int seed = 0; seed < seeds(); seed++) {
        expect_no_leak((struct curve){10, .warm_up = uniform(5, 60), uniform(0.01, 12) * HOURS});
        expect_no_leak((struct curve){10, .leak = 1, .leak_to = uniform(1, 40) * HOURS});
    }
}

TEST(a_step_or_two_are_no_leak)
{
    for (int seed = 0; seed < seeds(); seed++)
        expect_no_leak((struct curve){10, .leak = 0.8, .step_time = uniform(17, 47) * HOURS});
}

TEST(a_level_sawtooth_is_no_leak)
{
    for (int seed = 0; seed < seeds(); seed++)
        expect_no_leak((struct curve){uniform(5, 30), .tooth = uniform(2, 35),
                                      .tooth_time = uniform(0.05, 20) * HOURS});
}

TEST(a_slight_drift_is_no_leak)
{
    expect_no_leak((struct curve){30, .leak = 0.02});
}

/* A caching allocator grows whenever a batch is the largest so far. */
TEST(an_allocators_rarer_and_rarer_steps_are_no_leak)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        double largest = 0;
        for (size_t row = 0; row < log.rows; row++)
            log.samples[0][row].gib = largest = fmax(largest, 20 + exponential(2));
        expect_healthy(&log);
    }
}

/* Two ranks' processes, or only the host, that leak 2 GiB an hour together for a day. */
static struct result *analyze_host(bool has_ranks)
{
    struct analysis *analysis = analysis_new(false);
    struct sink *sink = analysis_sink(analysis);

    for (int id = 0; id < (has_ranks ? 3 : 1); id++) {
        struct job job = fact_new(FACT_JOB).job;
        struct device device = device_new(id ? DEVICE_JOB : DEVICE_HOST, VENDOR_NONE, 0);
        struct table table = {.samples = {.device = id, .ticks = true}};
        job.start = START;
        job.interval = MINUTE;
        job.source = job.rank = MAX(id - 1, 0);
        device.id = id;
        sink_job(sink, &job);
        sink_device(sink, &device);
        for (int minute = 0; minute <= 24 * 60; minute++) {
            struct reading reading = {0};
            double gib = 10 + minute / 60.0 + noise(0.1);
            reading_put(&reading, id ? METRIC_JOB_RAM : METRIC_RAM_USED,
                        (id ? gib : 2 * gib + 12) * GIB);
            reading_put(&reading, METRIC_RAM_TOTAL, id ? NAN : 128.0 * GIB);
            table_add(&table, START + minute * MINUTE, &reading);
        }
        sink_samples(sink, &table.samples);
        table_free(&table);
    }
    return analysis_finish(analysis);
}

TEST(ranks_together_use_up_their_hosts_memory)
{
    for (int has_ranks = 0; has_ranks < 2; has_ranks++) {
        struct result *result = analyze_host(has_ranks);
        const struct finding *growth = expect_only(result, "memory-growth");
        assert_near(evidence(growth, "full_in_s"), 24 * HOURS, HOURS);
        assert_int_equal(growth->ranks.count, 2 * has_ranks);
        assert_int_equal(growth->gpus.count, 0);
        result_free(result);
    }
}

TEST(a_live_view_forgets_a_leak_once_its_job_has_gone)
{
    struct made_log log = made_log_new(4 * HOURS, 1, 1);
    struct job_history *history = job_history_new(true);

    draw(&log, (struct curve){10, .leak = 5});
    paint(&log, 3 * HOURS, INFINITY, ABSENT);
    feed_definitions(&log, &history->sink);
    for (int hour = 1; hour <= 4; hour++) {
        feed_rows(&log, (hour - 1) * HOURS, hour * HOURS, &history->sink);
        struct result *result = analyze_live(&log, history, hour * HOURS);
        const struct finding *growth = expect_only(result, hour <= 3 ? "memory-growth" : NULL);
        if (growth)
            assert_near(evidence(growth, "full_in_s"), (14 - hour) * HOURS, 5 * MINUTES);
        result_free(result);
    }
    job_history_free(history);
    made_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_linear_leak_gives_the_time_that_is_left),
        cmocka_unit_test(a_leak_may_begin_late),
        cmocka_unit_test(a_leak_may_come_in_steps_or_under_a_sawtooth),
        cmocka_unit_test(a_minute_or_two_show_a_quick_leak),
        cmocka_unit_test(a_leak_that_ended_in_a_crash_or_a_hang_is_found),
        cmocka_unit_test(a_leak_is_found_in_the_last_of_a_hosts_jobs),
        cmocka_unit_test(with_no_total_the_time_left_is_unknown),
        cmocka_unit_test(a_warm_up_that_levels_off_is_no_leak),
        cmocka_unit_test(a_step_or_two_are_no_leak),
        cmocka_unit_test(a_level_sawtooth_is_no_leak),
        cmocka_unit_test(a_slight_drift_is_no_leak),
        cmocka_unit_test(an_allocators_rarer_and_rarer_steps_are_no_leak),
        cmocka_unit_test(ranks_together_use_up_their_hosts_memory),
        cmocka_unit_test(a_live_view_forgets_a_leak_once_its_job_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
