/* `stalled` and `periodic-stall`, on seeded made-up logs. */
#include "made_log.h"

/* A stray busy reading at its start may put that off by a little. */
static void expect_stall(const struct result *result, double from, double to, double interval,
                         size_t gpus)
{
    const struct finding *stall = expect_only(result, "stalled");
    double slack = 25 * interval;

    assert_near(from_of(stall), from, slack);
    assert_near(to_of(stall), to, slack);
    assert_int_equal(stall->gpus.count, gpus);
    assert_near(clock_seconds(stall->lost_time) / (double)gpus, to - from, 2 * slack);
    assert_null(find(result, "low-utilization"));
    assert_null(find(result, "imbalance"));
    assert_false(result->findings.all_clear);
}

static bool says_dead(const struct result *result)
{
    return strstr(result->findings.verdict, "stalled") != NULL;
}

TEST(a_job_that_stops_half_way_is_dead)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(2);
        double from = uniform(2, 46) * HOURS;
        log.memory_noise = seed % 3 ? 0 : 0.1;
        paint(&log, from, INFINITY, seed % 2 ? HOLDING : SPINNING);
        struct result *result = analyze_log(&log);
        expect_stall(result, from, TWO_DAYS, log.interval, 2);
        assert_says(result->findings.verdict, "The job stalled after");
        assert_near(find(result, "stalled")->lost_joules / (2 * (TWO_DAYS - from)),
                    seed % 2 ? 70 : 90, 15);
        result_free(result);
    }
}

TEST(the_gpu_that_the_others_wait_for_is_named)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(4);
        double from = uniform(2, 46) * HOURS;
        log.watts = seed % 2 ? 190 : log.watts; /* which alone would leave the spinning in doubt */
        paint(&log, from, INFINITY, SPINNING);
        paint_gpu(&log, 2, from, INFINITY, HOLDING);
        struct result *result = analyze_log(&log);
        assert_says(find(result, "stalled")->fix.data, "process on GPU 2,");
        assert_int_equal(find(result, "stalled")->gpus.count, 4);
        result_free(result);
    }
}

TEST(so_is_one_whose_process_died)
{
    struct made_log log = two_days(4);

    paint(&log, 20 * HOURS, INFINITY, SPINNING);
    paint_gpu(&log, 1, 20 * HOURS, INFINITY, ABSENT);
    struct result *result = analyze_log(&log);
    assert_says(expect_only(result, "stalled")->message.data, "The memory of GPU 1 was freed");
    assert_says(result->findings.verdict, "The job stalled");
    assert_null(find(result, "imbalance"));
    result_free(result);
}

TEST(a_stall_that_ended_is_found_and_is_no_death)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        double from = uniform(2, 30) * HOURS, to = from + uniform(1, 10) * HOURS;
        paint(&log, from, to, seed % 2 ? HOLDING : SPINNING);
        if (seed % 3)
            paint(&log, to, to + uniform(0.1, 2) * HOURS, ABSENT);
        struct result *result = analyze_log(&log);
        const struct finding *stall = expect_only(result, "stalled");
        assert_near(from_of(stall), from, 25 * log.interval);
        assert_near(to_of(stall), to, 60 * log.interval);
        assert_says(stall->message.data, seed % 3 ? "memory was freed" : "went on");
        assert_false(says_dead(result));
        result_free(result);
    }
}

TEST(ten_minutes_of_spinning_until_a_watchdog_are_a_stall)
{
    struct made_log log = made_log_new(TWO_DAYS, 10, 2);

    paint(&log, 30 * HOURS, INFINITY, ABSENT);
    paint(&log, 30 * HOURS, 30 * HOURS + 10 * MINUTES, SPINNING);
    struct result *result = analyze_log(&log);
    expect_stall(result, 30 * HOURS, 30 * HOURS + 10 * MINUTES, 1, 2);
    result_free(result);
}

TEST(quick_sampling_gives_a_stalls_very_start)
{
    struct made_log log = made_log_new(HOURS, 0.1, 1);

    paint(&log, 1234.55, INFINITY, SPINNING);
    struct result *result = analyze_log(&log);
    assert_near(from_of(expect_only(result, "stalled")), 1234.5, 0.01);
    assert_near(evidence(find(result, "stalled"), "working_w"), log.watts, 5);
    result_free(result);
}

TEST(a_stall_survives_gaps_and_missing_columns)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        log.left_out = seed % 2 ? METRIC_SET(METRIC_POWER, METRIC_POWER_LIMIT, METRIC_MEM_TOTAL)
                                : METRIC_SET(METRIC_MEM_USED, METRIC_POWER_LIMIT, METRIC_MEM_UTIL);
        paint(&log, 20 * HOURS, INFINITY, seed % 2 ? HOLDING : SPINNING);
        paint(&log, 5 * HOURS, 7 * HOURS, UNLOGGED);
        paint(&log, 30 * HOURS, 33 * HOURS, UNLOGGED);
        struct result *result = analyze_log(&log);
        const struct finding *stall = expect_only(result, "stalled");
        assert_near(from_of(stall), 20 * HOURS, 25 * log.interval);
        assert_near(clock_seconds(stall->lost_time), 25 * HOURS, 25 * log.interval);
        result_free(result);
    }
}

TEST(with_no_memory_an_idle_end_cannot_be_judged)
{
    struct made_log log = two_days(1);

    log.left_out = METRIC_SET(METRIC_MEM_USED, METRIC_MEM_TOTAL);
    paint(&log, 20 * HOURS, INFINITY, HOLDING);
    struct result *result = analyze_log(&log);
    expect_only(result, NULL);
    assert_false(result->findings.all_clear);
    assert_says(result->findings.unjudged, "finished or stalled");
    result_free(result);
}

TEST(a_pause_too_short_to_be_sure_of_is_no_all_clear)
{
    struct made_log log = made_log_new(2 * HOURS, 1, 1);

    paint(&log, 2 * HOURS - 3 * MINUTES, INFINITY, HOLDING);
    struct result *result = analyze_log(&log);
    expect_only(result, NULL);
    assert_says(result->findings.unjudged, "has stalled");
    result_free(result);
}

TEST(a_short_run_needs_only_a_short_stall)
{
    for (int i = 0; i < 4; i++) {
        struct made_log log = made_log_new(75, i % 2 ? 0.1 : 1, 1);
        log.is_command = true;
        log.exit_code = i / 2 ? 143 : 0;
        paint(&log, 30, INFINITY, HOLDING);
        struct result *result = analyze_log(&log);
        assert_near(from_of(find(result, "stalled")), 30, 10);
        assert_int_equal(says_dead(result), log.exit_code != 0);
        assert_null(find(result, "low-utilization"));
        result_free(result);
    }
}

TEST(a_stall_does_not_hide_that_the_work_was_slow)
{
    struct made_log log = two_days(1);

    log.is_command = true;
    log.exit_code = -1;
    log.use = 30;
    paint(&log, 20 * HOURS, INFINITY, HOLDING);
    struct result *result = analyze_log(&log);
    assert_non_null(expect_only(result, "stalled"));
    assert_near(evidence(find(result, "low-utilization"), "busy_pct"), 30, 2);
    assert_near(clock_seconds(find(result, "low-utilization")->lost_time), 14 * HOURS, HOURS);
    result_free(result);
}

TEST(jobs_that_follow_each_other_are_healthy)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        double start = uniform(0, 3) * HOURS;
        if (seed % 3 == 2)
            log.left_out = METRIC_SET(METRIC_MEM_USED, METRIC_MEM_TOTAL);
        paint(&log, 0, INFINITY, ABSENT);
        while (start < TWO_DAYS) {
            double end = start + uniform(0.5, 9) * HOURS, gib = uniform(2, 70);
            paint(&log, start, end, HOLDING);
            paint(&log, start + uniform(0, 10) * MINUTES, end - uniform(0, 4) * MINUTES,
                  random_below(3) ? WORKING : LIGHT);
            for (size_t row = row_at(&log, start); row < row_at(&log, end); row++)
                log.samples[0][row].gib = gib;
            start = end + 15 * MINUTES + exponential(2 * HOURS);
        }
        expect_healthy(&log);
    }
}

TEST(a_loop_of_like_jobs_is_no_periodic_stall)
{
    struct made_log log = two_days(1);

    paint_every(&log, HOURS, 0, 5 * MINUTES, ABSENT);
    expect_healthy(&log);
}

TEST(light_work_is_not_spinning)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        if (seed % 3 == 0) {
            log.light_share = 0.25;
            paint(&log, 0, INFINITY, LIGHT);
        } else {
            paint(&log, uniform(1, 20) * HOURS, seed % 3 == 1 ? INFINITY : 30 * HOURS, LIGHT);
        }
        expect_healthy(&log);
    }
}

TEST(a_hang_after_light_work_begins_when_it_does)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        paint(&log, 20 * HOURS, INFINITY, LIGHT);
        paint(&log, 30 * HOURS, INFINITY, seed % 2 ? HOLDING : SPINNING);
        struct result *result = analyze_log(&log);
        expect_stall(result, 30 * HOURS, TWO_DAYS, log.interval, 1);
        result_free(result);
    }
}

TEST(a_server_or_a_notebook_that_waits_has_not_stalled)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(1);
        paint(&log, 0, INFINITY, HOLDING);
        paint_at_random(&log, (double[]){5, 20, 90}[seed % 3] * MINUTES, uniform(2, 20) * MINUTES,
                        WORKING);
        paint(&log, 16 * HOURS, 24 * HOURS, HOLDING);
        paint(&log, 40 * HOURS, INFINITY, HOLDING);
        expect_healthy(&log);
    }
}

TEST(steps_and_random_dips_are_healthy)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log steps = made_log_new(4 * HOURS, seed % 2 ? 0.5 : 7, 1), dips = two_days(1);
        paint_every(&steps, uniform(3, 13), seed % 2 ? 0.01 : 0.15, uniform(0.5, 2), HOLDING);
        expect_healthy(&steps);
        paint_at_random(&dips, uniform(5, 120) * MINUTES, uniform(10, 150), HOLDING);
        expect_healthy(&dips);
    }
}

TEST(checkpoints_give_their_period_and_cost)
{
    for (int seed = 0; seed < seeds(); seed++) {
        struct made_log log = two_days(2);
        double period = uniform(10, 120) * MINUTES;
        double length = fmax(period * uniform(0.02, 0.3), 2 * log.interval);
        paint_every(&log, period, 0.1, length, seed % 3 ? HOLDING : TRICKLING);
        if (seed % 2)
            paint_at_random(&log, 10 * MINUTES, length / 8, HOLDING);
        paint(&log, 10 * HOURS, 10 * HOURS + period / 2, UNLOGGED);
        struct result *result = analyze_log(&log);
        const struct finding *periodic = expect_only(result, "periodic-stall");
        double lost = 2 * TWO_DAYS * length / period;
        assert_int_equal(periodic->gpus.count, 2);
        assert_near(evidence(periodic, "period_s"), period, 0.06 * period);
        assert_near(evidence(periodic, "stall_s"), length, 0.15 * length);
        assert_near(clock_seconds(periodic->lost_time), lost, 0.25 * lost);
        result_free(result);
    }
}

TEST(cheap_checkpoints_are_healthy)
{
    struct made_log log = made_log_new(TWO_DAYS, 5, 1);

    paint_every(&log, HOURS, 0.02, 20, HOLDING);
    expect_healthy(&log);
}

TEST(a_short_run_shows_a_short_period)
{
    struct made_log log = made_log_new(110, 0.1, 1);

    paint_every(&log, 20, 0.01, 5, HOLDING);
    struct result *result = analyze_log(&log);
    assert_near(evidence(expect_only(result, "periodic-stall"), "period_s"), 20, 0.5);
    result_free(result);
}

TEST(dips_are_not_blamed_twice)
{
    struct made_log log = made_log_new(TWO_DAYS, 10, 1);

    log.use = 70;
    paint_every(&log, 10 * MINUTES, 0.02, 4 * MINUTES, HOLDING);
    paint(&log, 40 * HOURS, INFINITY, HOLDING);
    struct result *result = analyze_log(&log);
    assert_int_equal(result->findings.list.count, 2);
    assert_near(clock_seconds(find(result, "periodic-stall")->lost_time), 16 * HOURS, HOURS / 2);
    assert_near(clock_seconds(find(result, "stalled")->lost_time), 8 * HOURS, HOURS / 4);
    result_free(result);
}

TEST(a_live_view_has_a_stall_for_as_long_as_it_lasts)
{
    struct made_log log = made_log_new(6 * HOURS, 1, 1);
    struct job_history *history = job_history_new(true);

    paint(&log, 2 * HOURS, 5 * HOURS, HOLDING);
    feed_definitions(&log, &history->sink);
    for (int hour = 1; hour <= 6; hour++) {
        bool stalled = hour >= 3 && hour <= 5;
        feed_rows(&log, (hour - 1) * HOURS, hour * HOURS, &history->sink);
        struct result *result = analyze_live(&log, history, hour * HOURS);
        const struct finding *stall = expect_only(result, stalled ? "stalled" : NULL);
        assert_int_equal(result->findings.list.count, stalled);
        assert_int_equal(says_dead(result), stalled);
        if (stall)
            assert_near(from_of(stall), 2 * HOURS, 30);
        result_free(result);
    }
    job_history_free(history);
    made_log_free(&log);
}

TEST(many_stalls_are_summed_up)
{
    struct made_log log = made_log_new(TWO_DAYS, 30, 1);

    for (int i = 0; i < 7; i++) {
        paint(&log, (6 * i + 4) * HOURS, (6 * i + 5) * HOURS, HOLDING);
        paint(&log, (6 * i + 5) * HOURS, (6 * i + 6) * HOURS, ABSENT);
    }
    struct result *result = analyze_log(&log);
    assert_int_equal(result->findings.list.count, 5);
    assert_says(result->findings.list.at[4].message.data, "3 more stalls");
    result_free(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_stops_half_way_is_dead),
        cmocka_unit_test(the_gpu_that_the_others_wait_for_is_named),
        cmocka_unit_test(so_is_one_whose_process_died),
        cmocka_unit_test(a_stall_that_ended_is_found_and_is_no_death),
        cmocka_unit_test(ten_minutes_of_spinning_until_a_watchdog_are_a_stall),
        cmocka_unit_test(quick_sampling_gives_a_stalls_very_start),
        cmocka_unit_test(a_stall_survives_gaps_and_missing_columns),
        cmocka_unit_test(with_no_memory_an_idle_end_cannot_be_judged),
        cmocka_unit_test(a_pause_too_short_to_be_sure_of_is_no_all_clear),
        cmocka_unit_test(a_short_run_needs_only_a_short_stall),
        cmocka_unit_test(a_stall_does_not_hide_that_the_work_was_slow),
        cmocka_unit_test(jobs_that_follow_each_other_are_healthy),
        cmocka_unit_test(a_loop_of_like_jobs_is_no_periodic_stall),
        cmocka_unit_test(light_work_is_not_spinning),
        cmocka_unit_test(a_hang_after_light_work_begins_when_it_does),
        cmocka_unit_test(a_server_or_a_notebook_that_waits_has_not_stalled),
        cmocka_unit_test(steps_and_random_dips_are_healthy),
        cmocka_unit_test(checkpoints_give_their_period_and_cost),
        cmocka_unit_test(cheap_checkpoints_are_healthy),
        cmocka_unit_test(a_short_run_shows_a_short_period),
        cmocka_unit_test(dips_are_not_blamed_twice),
        cmocka_unit_test(a_live_view_has_a_stall_for_as_long_as_it_lasts),
        cmocka_unit_test(many_stalls_are_summed_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
