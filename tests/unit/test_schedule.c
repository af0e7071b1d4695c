#include "record/schedule.h"
#include "unit.h"

TEST(deadlines_stay_on_the_grid_however_late_a_round_is)
{
    for (int round = 0; round < 5000; round++) {
        struct schedule schedule = {random_below(DAY), 100 * MICROSECOND + random_below(2 * SECOND),
                                    false};
        struct reader reader = {.period = 1 + random_below(30 * SECOND)};
        int64_t period = schedule_period(&schedule, &reader);
        int64_t now = schedule.origin + random_below(round % 2 ? 5 * SECOND : 30 * DAY);
        int64_t next = schedule_next(&schedule, period, now);

        assert_true(period >= reader.period);
        assert_in_range(next - now, 1, period);
        assert_int_equal((next - schedule.origin) % schedule.interval, 0);
        assert_in_range(schedule_next_check(&schedule, now) - now, 1, SECOND);
    }
}

TEST(only_the_cheapest_calls_share_a_one_millisecond_tick)
{
    struct schedule fast = {0, MILLISECOND, false}, usual = {0, 100 * MILLISECOND, false};

    assert_int_equal(schedule_class(&fast, &(struct reader){.cost = 3 * MICROSECOND}), THREAD_TICK);
    assert_int_equal(schedule_class(&fast, &(struct reader){.cost = 650 * MICROSECOND}),
                     THREAD_SLOW);
    assert_int_equal(schedule_class(&usual, &(struct reader){.cost = 650 * MICROSECOND}),
                     THREAD_TICK);
    assert_int_equal(schedule_class(&usual, &(struct reader){.cost = 3 * MILLISECOND}),
                     THREAD_SLOW);
    assert_int_equal(schedule_class(&usual, &(struct reader){.cost = 40 * MILLISECOND}),
                     THREAD_BLOCKING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deadlines_stay_on_the_grid_however_late_a_round_is),
        cmocka_unit_test(only_the_cheapest_calls_share_a_one_millisecond_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
