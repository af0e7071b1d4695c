/* Where stacks place the host's time. Times in the traces are microseconds. */
#include "analysis/source_line.h"
#include "analyzed.h"

/* Frees the result. */
static void expect_places(struct result *result, enum cause cause, const char *expected)
{
    const struct places *places = &result->accounts.places[cause];
    struct buffer text = {0};

    for (size_t i = 0; i < places->count; i++)
        buffer_printf(&text, "%s%s=%.0f", i ? "; " : "", places->at[i].description,
                      100 * places->at[i].share);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    result_free(result);
}

static const struct line_result *line_at(const struct result *result, int number)
{
    static const struct line_result none;

    FOR_EACH(line, result->accounts.lines) {
        if (line->line == number)
            return line;
    }
    return &none;
}

#define FIRST "api cudaLaunchKernel 0 0 id=1 in=main:1,start:10\nkernel k 0 1 id=1\n"
#define LAST "api cudaLaunchKernel 10001 10001 id=2 in=main:3,end:30\nkernel k 10001 10002 id=2\n"

TEST(each_moment_takes_the_nearest_sample)
{
    expect_places(ANALYZE(FIRST "stack computing 2001 6001 in=main:2,f:20\n"
                                "stack sleep 6001 11000 in=main:2,g:25\n" LAST),
                  CAUSE_HOST_CODE, "g (a.py:25), asleep=60; f (a.py:20), computing=40");
}

TEST(a_sample_inside_a_call_says_nothing_of_the_time_after_it)
{
    expect_places(ANALYZE(FIRST "api cudaMemGetInfo 1 1001 in=main:1\n"
                                "stack lock 900 8000 in=main:1\n"
                                "stack computing 8000 11000 in=main:2,f:20\n" LAST),
                  CAUSE_HOST_CODE,
                  "f (a.py:20), computing=90; main (a.py:1), in cudaMemGetInfo=10");
}

TEST(with_no_sample_the_calls_on_either_side_tell_what_they_can)
{
    struct result *result = ANALYZE(FIRST "stack computing 2000 6000\n" LAST);

    assert_true(result->accounts.places[CAUSE_HOST_CODE].at[0].is_between_calls);
    assert_int_equal(line_at(result, 3)->idle_time + line_at(result, 30)->idle_time, 0);
    expect_places(result, CAUSE_HOST_CODE,
                  "main (a.py, between the calls on lines 1 and 3), computing=100");
}

TEST(a_function_is_one_place_however_many_lines_it_has)
{
    expect_places(ANALYZE(FIRST "stack computing 1501 1502 in=main:2,f:20\n"
                                "stack computing 4901 4902 in=main:2,f:21\n"
                                "stack computing 7101 7102 in=main:2,g:25\n" LAST),
                  CAUSE_HOST_CODE, "f (a.py:20, 21), computing=60; g (a.py:25), computing=40");
}

TEST(input_is_known_by_a_loader_or_by_a_read)
{
    expect_places(
        ANALYZE(FIRST
                "stack computing 2000 6000 "
                "in=main:2,/site-packages/torch/utils/data/dataloader.py/__next__:7,get:40\n" LAST),
        CAUSE_INPUT, "get (a.py:40), computing=100");
    expect_places(ANALYZE(FIRST "stack file-read 2000 6000 in=main:2\n" LAST), CAUSE_INPUT,
                  "main (a.py:2), reading a file=100");
    expect_places(
        ANALYZE(FIRST "stack computing 2000 6000 in=main:2,/lib/libc.so.6/fread:-1\n" LAST),
        CAUSE_INPUT, "main (a.py:2), in fread, computing=100");
    expect_places(ANALYZE(FIRST "stack file-write 2000 6000 in=main:2\n" LAST), CAUSE_INPUT, "");
}

TEST(a_range_keeps_its_name_beside_the_line)
{
    expect_places(
        ANALYZE(FIRST "range prepare 1 10001\nstack computing 2000 6000 in=main:2,f:20\n" LAST),
        CAUSE_HOST_CODE, "prepare: f (a.py:20), computing=100");
}

TEST(a_kernel_goes_to_its_launch_and_not_to_nvccs_stub)
{
    struct result *result =
        ANALYZE("api cudaLaunchKernel 0 0 id=1 in=/a.cu/main:5,/a.cu/saxpy:2,/tmp/a.stub.c/"
                "__device_stub__Z5saxpy:14,/app/cudaLaunchKernel:-1\nkernel k 0 7 id=1");

    assert_int_equal(result->accounts.lines.count, 1);
    assert_int_equal(line_at(result, 5)->gpu_time, 7 * MICROSECOND);
    result_free(result);
}

TEST(a_backward_threads_kernels_go_to_the_line_that_waits_for_it)
{
    struct result *result =
        ANALYZE(FIRST "api cudaLaunchKernel 10 11 id=2 thread=7\nkernel k 12 13 id=2\n"
                      "stack lock 15 20 in=main:2\n"
                      "api cudaLaunchKernel 30 31 id=3 in=main:1,start:10\n"
                      "kernel k 32 33 id=3\n"
                      "api cudaLaunchKernel 40 41 id=4 thread=7\nkernel k 42 49 id=4");

    assert_int_equal(line_at(result, 2)->gpu_time, 7 * MICROSECOND);
    assert_int_equal(line_at(result, 10)->gpu_time, 2 * MICROSECOND);
    result_free(result);
}

TEST(a_rare_long_wait_is_not_taken_for_the_short_stretches_after_it)
{
    struct result *result =
        ANALYZE("api cudaLaunchKernel 0 0 id=1 in=main:1\nkernel k 0 1 id=1\nstack sleep 3000 8000 "
                "in=main:2\n"
                "api cudaLaunchKernel 50001 50001 id=2 in=main:1\nkernel k 50001 50002 id=2\n"
                "api cudaLaunchKernel 50500 50500 id=3 in=main:1\nkernel k 50500 50501 id=3");

    assert_int_equal(line_at(result, 2)->idle_time, 50 * MILLISECOND);
    result_free(result);
}

TEST(time_in_the_kernel_is_not_the_last_functions)
{
    expect_places(
        ANALYZE(FIRST "stack computing 1001 3001 in=main:2,f:20\nstack kernel 3001 11000\n" LAST),
        CAUSE_HOST_CODE,
        "main (a.py, between the calls on lines 1 and 3), in the kernel=80; f (a.py:20), "
        "computing=20");
}

TEST(a_run_that_the_sampler_missed_is_not_the_sleep_round_it)
{
    expect_places(ANALYZE(FIRST "stack computing 501 502 in=main:2,f:20\n"
                                "stack sleep 1501 2001 in=main:2,g:25\n"
                                "stack computing 2001 9001 unseen=1\n"
                                "stack sleep 9002 11000 in=main:2,g:25\n" LAST),
                  CAUSE_HOST_CODE,
                  "main (a.py, between the calls on lines 1 and 3), computing=70; "
                  "g (a.py:25), asleep=20; f (a.py:20), computing=10");
}

TEST(a_run_that_the_sampler_missed_goes_on_past_a_call)
{
    struct result *result = ANALYZE(FIRST "stack computing 1 6001 unseen=1\n"
                                          "api cudaMemGetInfo 1001 1002 in=main:1\n"
                                          "stack sleep 6002 11000 in=main:2,g:25\n" LAST);

    assert_int_equal(line_at(result, 25)->idle_time, 4 * MILLISECOND);
    result_free(result);
}

TEST(a_late_sample_of_a_running_thread_reaches_back_to_the_start_of_the_run)
{
    expect_places(ANALYZE(FIRST "stack sleep 1001 2001 in=main:2,g:25\n"
                                "stack computing 2001 2001 unseen=1\n"
                                "stack computing 9001 17000 in=main:2,f:20\n" LAST),
                  CAUSE_HOST_CODE, "f (a.py:20), computing=80; g (a.py:25), asleep=20");
}

TEST(a_template_is_named_without_its_type)
{
    struct buffer name = {0};

    source_line_name_callee(&(struct stack_frame){0, 9, "void std::sort<int*>(int*, int*)", "/a.h"},
                            &name);
    assert_string_equal(buffer_text(&name), "std::sort");
    buffer_free(&name);
}

TEST(samples_are_no_part_of_the_trace)
{
    struct result *result =
        ANALYZE("stack computing 0 5000 in=main:2\napi cudaLaunchKernel 6000 6000 id=1\n"
                "kernel k 6000 6010 id=1\nstack sleep 7000 9000 in=main:2");

    assert_int_equal(result->events.count, 2);
    assert_int_equal(account_time(&result->accounts.whole), 10 * MICROSECOND);
    assert_int_equal(line_at(result, 2)->cpu_time, 5 * MILLISECOND);
    assert_int_equal(line_at(result, 2)->wait_time, 2 * MILLISECOND);
    result_free(result);
}

/* A loop does f and then g between its launches, and is sampled every 5 ms or so. */
static void sample_a_loop(struct trace *trace, int64_t in_f, int64_t in_g, int64_t steps)
{
    int64_t kernel = 3 * MILLISECOND, step = kernel + in_f + in_g;

    for (int64_t i = 0; i < steps; i++) {
        trace_add(trace, EVENT_KERNEL, "k", i * step, i * step + kernel)->correlation =
            (uint32_t)i + 1;
        trace_add(trace, EVENT_API, "cudaMemcpy", i * step, i * step + kernel)->correlation =
            (uint32_t)i + 1;
        TEXT_COPY(trace->events.at[trace->events.count - 1].stack, "main:1");
    }
    for (int64_t time = 1, next; time < steps * step; time = next) {
        next = time + 3 * MILLISECOND + random_below(4 * MILLISECOND);
        trace_add(trace, EVENT_STACK, "computing", time, next);
        TEXT_COPY(trace->events.at[trace->events.count - 1].stack, time % step < kernel ? "main:1"
                                                                   : time % step < kernel + in_f
                                                                       ? "main:2,f:20"
                                                                       : "main:3,g:30");
    }
}

TEST(the_main_function_of_a_gap_of_any_length_is_within_a_tenth)
{
    for (int64_t gap = 300 * MICROSECOND; gap < SECOND; gap *= 3) {
        struct traced_job job = traced_job_new(1, 1);
        int64_t in_f = gap * (6 + random_below(4)) / 10, steps = MAX(4 * SECOND / gap, 20);
        struct error error;
        sample_a_loop(&job.files[0], in_f, gap - in_f, steps);
        struct result *result = analysis_run(&job.producer, &(struct analysis_options){0}, &error);
        assert_in_range(line_at(result, 20)->idle_time, (steps - 1) * in_f * 9 / 10,
                        (steps - 1) * in_f * 11 / 10);
        result_free(result);
        traced_job_free(&job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_moment_takes_the_nearest_sample),
        cmocka_unit_test(a_sample_inside_a_call_says_nothing_of_the_time_after_it),
        cmocka_unit_test(with_no_sample_the_calls_on_either_side_tell_what_they_can),
        cmocka_unit_test(a_function_is_one_place_however_many_lines_it_has),
        cmocka_unit_test(input_is_known_by_a_loader_or_by_a_read),
        cmocka_unit_test(a_range_keeps_its_name_beside_the_line),
        cmocka_unit_test(a_kernel_goes_to_its_launch_and_not_to_nvccs_stub),
        cmocka_unit_test(a_backward_threads_kernels_go_to_the_line_that_waits_for_it),
        cmocka_unit_test(a_rare_long_wait_is_not_taken_for_the_short_stretches_after_it),
        cmocka_unit_test(time_in_the_kernel_is_not_the_last_functions),
        cmocka_unit_test(a_run_that_the_sampler_missed_is_not_the_sleep_round_it),
        cmocka_unit_test(a_run_that_the_sampler_missed_goes_on_past_a_call),
        cmocka_unit_test(a_late_sample_of_a_running_thread_reaches_back_to_the_start_of_the_run),
        cmocka_unit_test(a_template_is_named_without_its_type),
        cmocka_unit_test(samples_are_no_part_of_the_trace),
        cmocka_unit_test(the_main_function_of_a_gap_of_any_length_is_within_a_tenth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
