#include "analysis/telemetry/energy_meter.h"
#include "base/clock.h"
#include "unit.h"

/* A GPU that is read for a minute. Its power steps between 100 and 300 W at random. */
struct scene {
    int64_t interval;
    int64_t update_period;
    double counter_gain;
    int64_t reset_at;
    int64_t blind_from, blind_until; /* power cannot be read */
    int64_t idle_until;
    double true_joules;
};

static void add(struct energy_meter *meter, enum metric metric, int64_t time, double value)
{
    int64_t stored = metric_store(metric, value);
    struct samples samples = {
        .width = 1, .metric = {metric}, .rows = 1, .time = &time, .value = &stored};
    energy_meter_add(meter, &samples, 0);
    energy_meter_settle(meter);
}

static struct energy play(struct scene *scene)
{
    struct job job = fact_new(FACT_JOB).job;
    double watts = 0, counter = 5e6;

    job.interval = scene->interval;
    struct energy_meter *meter = energy_meter_new(&job);
    for (int64_t time = 0; time <= MINUTE; time += MILLISECOND) {
        bool idle = time < scene->idle_until;
        if (time % scene->update_period == 0)
            watts = idle ? 50 : 100 + (double)random_below(200000) / 1000;
        if (time == scene->reset_at && time)
            counter = 0;
        if (time % (5 * SECOND) == 0 && scene->counter_gain > 0)
            add(meter, METRIC_ENERGY, DAY + time, counter);
        if (time % scene->interval == 0 &&
            (time < scene->blind_from || time >= scene->blind_until)) {
            add(meter, METRIC_UTIL, DAY + time, idle ? 0 : 90);
            add(meter, METRIC_POWER, DAY + time + random_below(200) * MICROSECOND, watts);
        }
        counter += watts / 1000 * scene->counter_gain;
        scene->true_joules += time < MINUTE ? watts / 1000 : 0;
    }
    return energy_meter_finish(meter);
}

#define USUAL .interval = 10 * MILLISECOND, .update_period = 100 * MILLISECOND

TEST(a_counter_that_agrees_is_used)
{
    struct scene scene = {USUAL, .counter_gain = 1.02};
    struct energy energy = play(&scene);
    assert_int_equal(energy.source, ENERGY_COUNTER);
    assert_near(energy.joules, 1.02 * scene.true_joules, 1);
}

TEST(a_counter_that_covers_more_than_the_gpu_is_not)
{
    struct scene scene = {USUAL, .counter_gain = 1.15};
    struct energy energy = play(&scene);
    assert_int_equal(energy.source, ENERGY_INTEGRATED);
    assert_true(energy.counter_disagrees);
    assert_near(energy.joules, scene.true_joules, 0.002 * scene.true_joules);
}

TEST(a_reset_at_any_time_is_bridged_by_the_integral)
{
    for (int round = 0; round < 10; round++) {
        struct scene scene = {USUAL, .counter_gain = 1,
                              .reset_at = (1 + random_below(59999)) * MILLISECOND};
        struct energy energy = play(&scene);
        assert_int_equal(energy.source, ENERGY_COUNTER);
        assert_int_equal(energy.counter_resets, 1);
        assert_near(energy.joules, scene.true_joules, 0.002 * scene.true_joules);
    }
}

TEST(a_gap_is_bridged_by_the_counter_and_otherwise_left_out)
{
    struct scene scene = {USUAL, .counter_gain = 1, .blind_from = 22 * SECOND,
                          .blind_until = 42 * SECOND};
    struct energy energy = play(&scene);
    assert_near(energy.joules, scene.true_joules, 1);
    assert_near(clock_seconds(energy.uncovered), 0, 0.01);

    scene.counter_gain = 0;
    energy = play(&scene);
    assert_near(clock_seconds(energy.uncovered), 20, 0.02);
    assert_near(energy.joules, 40 * 200, 400);
}

TEST(idle_power_comes_from_where_the_gpu_was_idle)
{
    struct scene scene = {USUAL, .idle_until = 10 * SECOND};
    struct energy energy = play(&scene);
    assert_near(energy.idle_watts, 50, 0.01);
    assert_near(energy.above_idle_joules, energy.joules - 50 * 60, 1);

    scene.idle_until = 0;
    assert_true(isnan(play(&scene).above_idle_joules));
}

TEST(the_update_period_is_found_if_readings_are_closer_than_it)
{
    for (int round = 0; round < 30; round++) {
        int64_t period = 10 + random_below(190);
        struct scene scene = {.interval = (1 + random_below(period / 2)) * MILLISECOND,
                              .update_period = period * MILLISECOND};
        assert_near(play(&scene).update_period, scene.update_period,
                    0.03 * (double)scene.update_period);
    }
    struct scene slow = {.interval = 100 * MILLISECOND, .update_period = 20 * MILLISECOND};
    assert_int_equal(play(&slow).update_period, UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_agrees_is_used),
        cmocka_unit_test(a_counter_that_covers_more_than_the_gpu_is_not),
        cmocka_unit_test(a_reset_at_any_time_is_bridged_by_the_integral),
        cmocka_unit_test(a_gap_is_bridged_by_the_counter_and_otherwise_left_out),
        cmocka_unit_test(idle_power_comes_from_where_the_gpu_was_idle),
        cmocka_unit_test(the_update_period_is_found_if_readings_are_closer_than_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
