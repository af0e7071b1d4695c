/* The comparison of two results. Times in the traces are microseconds. */
#include "analysis/analysis.h"
#include "analysis/diff/diff.h"
#include "trace.h"

static struct result *analyze(struct trace trace)
{
    struct traced_job job = traced_job_new(1, 1);
    struct error error;

    job.files[0] = trace;
    struct result *result =
        analysis_run(&job.producer, &(struct analysis_options){.threads = 1}, &error);
    assert_non_null(result);
    traced_job_free(&job);
    return result;
}

static struct trace repeat(int count, int64_t duration)
{
    struct trace trace = {0};

    for (int i = 0; i < count; i++)
        trace_add(&trace, EVENT_KERNEL, "k", i * duration, (i + 1) * duration);
    return trace;
}

static struct row_changes compare(struct result *results[SIDES], struct trace before,
                                  struct trace after)
{
    results[BEFORE] = analyze(before);
    results[AFTER] = analyze(after);
    return row_changes_of_events((const struct result *const *)results, EVENT_KERNEL);
}

static void release(struct result *results[SIDES], struct row_changes *changes)
{
    free(changes->list.at);
    result_free(results[BEFORE]);
    result_free(results[AFTER]);
}

TEST(a_change_is_split_into_count_and_speed)
{
    struct result *results[SIDES];
    struct row_changes changes =
        compare(results, trace_parse("kernel k 0 10\nkernel k 10 20\nkernel gone 20 25"),
                trace_parse("kernel k 0 40\nkernel k 40 80\nkernel k 80 120\nkernel new 120 121"));
    const int64_t expected[][2] = {{10000, 90000}, {-5000, 0}, {1000, 0}};

    assert_int_equal(changes.list.count, LENGTH(expected));
    for (size_t i = 0; i < LENGTH(expected); i++) {
        assert_int_equal(changes.list.at[i].from_count, expected[i][0]);
        assert_int_equal(changes.list.at[i].from_speed, expected[i][1]);
    }
    release(results, &changes);
}

TEST(the_parts_add_up_exactly_for_any_figures)
{
    for (int round = 0; round < 10000; round++) {
        struct result made[SIDES] = {0};
        struct stats_row rows[SIDES] = {{.name = "k"}, {.name = "k"}};
        const struct stats_row *lists[SIDES] = {&rows[BEFORE], &rows[AFTER]};
        for (enum side side = BEFORE; side < SIDES; side++) {
            rows[side].time.count = 1 + (int64_t)(random_bits() >> (2 + random_below(62)));
            rows[side].time.total = (int64_t)(random_bits() >> (1 + random_below(63)));
            made[side].events.tables[EVENT_KERNEL].rows.at = &lists[side];
            made[side].events.tables[EVENT_KERNEL].rows.count = 1;
        }
        struct row_changes changes = row_changes_of_events(
            (const struct result *[]){&made[BEFORE], &made[AFTER]}, EVENT_KERNEL);
        assert_true((__int128)changes.list.at->from_count + changes.list.at->from_speed ==
                    rows[AFTER].time.total - rows[BEFORE].time.total);
        free(changes.list.at);
    }
}

static double growth(struct trace before, struct trace after)
{
    struct result *results[SIDES];
    struct row_changes changes = compare(results, before, after);
    double found = row_changes_common_growth(&changes);

    release(results, &changes);
    return found;
}

TEST(fewer_calls_are_less_work_unless_they_were_batched)
{
    assert_near(growth(repeat(100, 1000), repeat(50, 1000)), -0.5, 1e-9);
    assert_near(growth(repeat(100, 1000), repeat(99, 1000)), 0, 0);
    assert_near(growth(repeat(100, 1000), repeat(2, 5000)), 0, 0);
    assert_near(growth(trace_parse("kernel a 0 10\nkernel a 10 20\nkernel b 20 40"),
                       trace_parse("kernel a 0 10\nkernel b 20 40")),
                0, 0);
}

/* A result with only steps and accounts. Each GPU computes for 60 ns and draws 1 J in each step,
 * and waits for input in the rest. The first step is warm-up. */
static struct result *stepped(int gpus, const int64_t *durations, int64_t median)
{
    struct result *result = memory_new(sizeof *result);
    struct steps *steps = &result->steps;
    int64_t time = 0;

    ARRAY_EXTEND(result->accounts.by_device, gpus - 1);
    for (; *durations; time += *durations++) {
        struct step step = {++steps->count, {time, time + *durations}, .is_warm_up = time == 0};
        struct account one = {
            {[CAUSE_COMPUTE] = 60, [CAUSE_INPUT] = *durations - 60}, {[CAUSE_COMPUTE] = 1}, true};
        FOR_EACH(gpu, result->accounts.by_device) {
            account_add(&gpu->whole, &one);
            account_add(&step.account, &one);
            account_add(&result->accounts.whole, &one);
        }
        ARRAY_PUSH(steps->list, step);
    }
    steps->judged = (struct interval){steps->list.at[0].span.end, time};
    steps->steady_count = steps->count - 1;
    result->accounts.judged_time = steps->steady_time = time - steps->judged.start;
    double steady[10];
    for (int64_t i = 0; i < steps->steady_count; i++)
        steady[i] = (double)(steps->list.at[i + 1].span.end - steps->list.at[i + 1].span.start);
    steps->median = median;
    steps->median_error = estimate_median(steady, (size_t)steps->steady_count).error;
    return result;
}

#define STEPPED(gpus, median, ...) stepped(gpus, (const int64_t[]){__VA_ARGS__, 0}, median)

static struct time_change change_between(struct result *before, struct result *after)
{
    struct time_change change =
        time_change_find((struct compared_job[]){side_of_result(before), side_of_result(after)});

    result_free(before);
    result_free(after);
    return change;
}

TEST(causes_are_of_one_gpu_and_one_steady_step)
{
    struct time_change change =
        change_between(STEPPED(1, 100, 900, 100, 100), STEPPED(4, 70, 500, 70, 70, 70, 70, 70));

    assert_int_equal(change.basis, BASIS_MEDIAN_STEP);
    assert_true(change.causes_are_per_step && !change.is_small && !change.is_within_spread);
    assert_int_equal(change.causes.at[0].cause, CAUSE_INPUT);
    assert_near(cause_change_time(&change.causes.at[0]), -30, 1e-9);
    assert_near(cause_change_time(&change.causes.at[1]), 0, 1e-9);
    assert_near(change.total.joules[AFTER], 1, 1e-9);
    free(change.causes.at);
}

TEST(uneven_steps_hide_a_change_and_one_slow_step_does_not)
{
    struct time_change uneven =
        change_between(STEPPED(1, 100, 900, 70, 100, 130), STEPPED(1, 110, 900, 80, 110, 140));
    struct time_change one_slow =
        change_between(STEPPED(1, 100, 900, 100, 100, 5000), STEPPED(1, 110, 900, 110, 110, 5000));

    assert_true(uneven.is_within_spread);
    assert_true(uneven.causes.at->is_noise);
    assert_false(one_slow.is_within_spread || one_slow.is_small);
    free(uneven.causes.at);
    free(one_slow.causes.at);
}

TEST(causes_are_of_the_whole_trace_if_steps_are_a_small_part)
{
    struct result *after = STEPPED(2, 100, 500, 100, 100);

    after->accounts.judged_time *= 2;
    struct time_change change = change_between(STEPPED(1, 100, 900, 100, 100), after);
    assert_false(change.causes_are_per_step);
    assert_near(cause_change_time(&change.total), -400, 1e-9);
    free(change.causes.at);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_is_split_into_count_and_speed),
        cmocka_unit_test(the_parts_add_up_exactly_for_any_figures),
        cmocka_unit_test(fewer_calls_are_less_work_unless_they_were_batched),
        cmocka_unit_test(causes_are_of_one_gpu_and_one_steady_step),
        cmocka_unit_test(uneven_steps_hide_a_change_and_one_slow_step_does_not),
        cmocka_unit_test(causes_are_of_the_whole_trace_if_steps_are_a_small_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
