/* `job-failed` and `silent-host`, on made-up jobs of several files. */
#include "made_log.h"

enum { RUNNING = -1, CLOSED = -2 }; /* in place of an exit status */

/* A file with one busy GPU, on a host of its own. Times are in seconds. */
struct made_file {
    int status;
    double end, start;
    int run, attempt;
    bool is_freed; /* its job leaves the GPU a minute before its end */
};

struct made_files {
    struct made_file at[4]; /* up to the first with no end */
    enum job_mode mode;
    enum job_clock clock;
    const char *command, *id;
    bool has_no_hosts;
    double until;             /* as --to */
    int64_t origin, interval; /* in nanoseconds, if not the usual */
};

static int count_files(const struct made_files *made)
{
    int count = 0;

    while (count < 4 && made->at[count].end > 0)
        count++;
    return count;
}

static int64_t time_in(const struct made_files *made, double seconds)
{
    return made_time(seconds) + (made->origin ? made->origin - START : 0);
}

static void define_file(const struct made_files *made, int number, struct sink *sink)
{
    const struct made_file *file = &made->at[number];
    struct job job = fact_new(FACT_JOB).job;
    struct device gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, 0);

    job.source = gpu.id = number;
    job.mode = made->mode;
    job.clock = made->clock;
    job.run = made->mode == JOB_LOG ? number : file->run;
    job.attempt = file->attempt;
    job.start = time_in(made, file->start);
    job.interval = made->interval ? made->interval : SECOND;
    TEXT_FORMAT(job.id, made->id ? "%s" : "%snode%d.csv", made->id ? made->id : "", number);
    if (!made->has_no_hosts)
        TEXT_FORMAT(job.host, "n%d", number);
    TEXT_COPY(gpu.host, job.host);
    if (made->mode == JOB_RUN) {
        TEXT_COPY(job.command, made->command ? made->command : "train");
        job.rank = number;
        job.ranks = made->id ? -1 : count_files(made);
        job.command_start = job.start;
        job.command_end = file->status >= 0 ? time_in(made, file->end) : UNKNOWN;
        job.exit_code = MAX(file->status, -1);
        job.selected_until = made->until ? time_in(made, made->until) : 0;
        gpu.given = true;
    }
    sink_job(sink, &job);
    sink_device(sink, &gpu);
}

static void sample_file(const struct made_files *made, int number, double from, double to,
                        struct sink *sink)
{
    const struct made_file *file = &made->at[number];
    struct table table = {.samples = {.device = number, .ticks = true}};
    struct fact end = fact_new(FACT_END);

    for (int second = (int)fmax(from, file->start); second < to && second <= file->end; second++) {
        struct reading reading = {0};
        bool works = !file->is_freed || second < file->end - 60;
        reading_put(&reading, METRIC_UTIL, 90 * works);
        reading_put(&reading, METRIC_MEM_USED, works ? 9.0 * GIB : 0);
        table_add(&table, time_in(made, second), &reading);
    }
    sink_samples(sink, &table.samples);
    table_free(&table);
    end.end.time = time_in(made, file->end);
    if (file->status != RUNNING && file->end >= from && file->end < to)
        sink_fact(sink, &end);
}

static struct result *analyze_files(struct made_files made)
{
    struct analysis *analysis = analysis_new(false);

    for (int i = 0; i < count_files(&made); i++) {
        define_file(&made, i, analysis_sink(analysis));
        sample_file(&made, i, 0, INFINITY, analysis_sink(analysis));
    }
    return analysis_finish(analysis);
}

/* The fields of a struct made_file, from the first. */
#define ENDS(...)             \
    {                         \
        .status = __VA_ARGS__ \
    }
#define RUN(...) ((struct made_files){{__VA_ARGS__}, .mode = JOB_RUN})
#define LOGS(...) ((struct made_files){{__VA_ARGS__}, JOB_LOG, .has_no_hosts = true})

static void expect_none(struct made_files made)
{
    struct result *result = analyze_files(made);

    expect_only(result, NULL);
    result_free(result);
}

/* `rank` is -1 if none is to be blamed. */
static void expect_failure(struct made_files made, int rank, const char *verdict)
{
    struct result *result = analyze_files(made);
    const struct finding *failed = expect_only(result, "job-failed");
    const struct job *first = result_first_failure(result);

    assert_int_equal(failed->severity, SEVERITY_ERROR);
    assert_int_equal(failed->ranks.count, rank >= 0);
    assert_int_equal(failed->ranks.count ? failed->ranks.at[0] : -1, rank);
    assert_int_equal(first ? first->rank : -1, rank);
    assert_says(result->findings.verdict, verdict);
    result_free(result);
}

TEST(the_first_failure_is_named_and_not_its_victims)
{
    expect_failure(RUN(ENDS(143, 101), ENDS(139, 100), ENDS(137, 130)), 1,
                   "Rank 1 died of SIGSEGV after 100 s");
    expect_failure(RUN(ENDS(1, 105), ENDS(1, 104), ENDS(3, 100)), 2,
                   "Rank 2 failed with exit status 3");
    expect_failure(RUN(ENDS(143, 100.01), ENDS(137, 100), ENDS(143, 100.01)), 1,
                   "Rank 1 was killed by SIGKILL");
    expect_failure(RUN(ENDS(0, 200), ENDS(143, 100)), 1, "Rank 1 was ended by SIGTERM");
    expect_failure(RUN(ENDS(255, 100)), 0, "The job failed with exit status 255");
}

TEST(a_rank_that_aborts_may_outlive_its_victims)
{
    expect_failure(RUN(ENDS(143, 100), ENDS(134, 100.2), ENDS(143, 100)), 1,
                   "Rank 1 died of SIGABRT");
}

TEST(no_rank_is_blamed_for_a_cancelled_job)
{
    expect_failure(RUN(ENDS(143, 100), ENDS(143, 100.001), ENDS(137, 130)), -1,
                   "The job was ended by SIGTERM");
    expect_failure(RUN(ENDS(137, 100), ENDS(137, 100.001)), -1, "The job was killed by SIGKILL");
    expect_none(RUN(ENDS(130, 100), ENDS(130, 100.001), ENDS(143, 101)));
}

TEST(only_the_last_attempt_can_fail)
{
    expect_none(RUN(ENDS(143, 100), ENDS(0, 300, 200, .run = 1, .attempt = 1)));
    expect_failure(RUN(ENDS(139, 100), ENDS(2, 300, 200, .run = 1, .attempt = 1)), 1,
                   "exit status 2");
}

TEST(a_step_that_was_stopped_does_not_hide_a_later_crash)
{
    expect_failure(RUN(ENDS(143, 100), ENDS(139, 300, 200, .run = 1)), 1, "SIGSEGV");
}

TEST(a_failure_after_the_chosen_span_is_left_out)
{
    struct made_files made = RUN(ENDS(139, 100), ENDS(143, 100));

    made.until = 100;
    expect_none(made);
}

TEST(an_executor_that_its_driver_ends_has_not_failed)
{
    struct made_files by_command = RUN(ENDS(143, 100), ENDS(143, 300)), by_id = by_command;

    by_command.command = "java -cp spark.jar org.apache.spark.Backend --executor-id 1 --cores 4";
    by_id.id = "app-20270101120000-0003";
    expect_none(by_command);
    expect_none(by_id);
    by_id.at[1].status = 137;
    expect_failure(by_id, 1, "Executor 1 was killed by SIGKILL");
}

static void expect_silent(struct made_files made, int gpu, const char *name)
{
    struct result *result = analyze_files(made);
    const struct finding *silent = expect_only(result, "silent-host");

    assert_int_equal(silent->gpus.count, 1);
    assert_int_equal(silent->gpus.at[0]->device.id, gpu);
    assert_int_equal(silent->ranks.count, made.mode == JOB_RUN);
    assert_near(from_of(silent), made.at[gpu].end, 1);
    assert_says(result->findings.verdict, name);
    result_free(result);
}

TEST(a_recording_that_stops_with_no_end_is_silent)
{
    struct made_files monitors = {{ENDS(CLOSED, 500), ENDS(RUNNING, 200)}, .mode = JOB_MONITOR};

    expect_silent(RUN(ENDS(RUNNING, 100), ENDS(0, 110)), 0, "from n0 after");
    expect_silent(RUN(ENDS(RUNNING, 500), ENDS(RUNNING, 200), ENDS(RUNNING, 495)), 1, "n1");
    expect_silent(monitors, 1, "n1");
    monitors.at[1].status = CLOSED;
    expect_none(monitors);
}

TEST(an_orderly_end_or_a_late_file_is_no_silence)
{
    expect_none(RUN(ENDS(0, 100), ENDS(0, 500)));
    expect_none(RUN(ENDS(RUNNING, 500), ENDS(RUNNING, 475)));
    expect_none(RUN(ENDS(RUNNING, 100), ENDS(0, 500, 200, .run = 1)));
    expect_none(RUN(ENDS(RUNNING, 300), ENDS(RUNNING, 420, 120))); /* their clocks differ */
}

TEST(a_rank_that_fails_after_a_host_has_gone_is_not_blamed)
{
    struct result *result = analyze_files(RUN(ENDS(1, 160), ENDS(RUNNING, 100)));

    assert_says(result->findings.verdict, "Nothing was heard from n1");
    assert_says(find(result, "job-failed")->message.data, "rank 1 had stopped before");
    assert_int_equal(find(result, "job-failed")->ranks.count, 0);
    assert_null(result_first_failure(result));
    result_free(result);
}

TEST(a_log_that_stops_in_mid_job_is_silent)
{
    expect_silent(LOGS(ENDS(CLOSED, 9000), ENDS(CLOSED, 4000, 3), ENDS(CLOSED, 8990)), 1,
                  "node1.csv");
}

TEST(logs_need_not_end_together)
{
    struct made_files undated = LOGS(ENDS(CLOSED, 9000), ENDS(CLOSED, 4000));

    undated.clock = JOB_CLOCK_RELATIVE;
    expect_none(undated);
    expect_none(LOGS(ENDS(CLOSED, 9000), ENDS(CLOSED, 4000, .is_freed = true)));
    expect_none(LOGS(ENDS(CLOSED, 9000), ENDS(CLOSED, 8800)));
    expect_none(LOGS(ENDS(CLOSED, 4000), ENDS(CLOSED, 15000, 5000)));
    expect_none(LOGS(ENDS(CLOSED, 4000), ENDS(CLOSED, 15000, 3500)));
    expect_none(LOGS(ENDS(CLOSED, 9000), ENDS(CLOSED, 12600, 3600))); /* in two time zones */
}

static int64_t wild_value(enum metric metric, int64_t usual)
{
    int64_t edges[] = {UNKNOWN, 0, metric_table[metric].most, usual / 4};
    return random_below(40) ? usual : edges[random_below(4)];
}

/* Long stretches of steady, growing or idle readings, with values and waits at the edges. */
static void sample_wildly(int device, int64_t interval, struct sink *sink)
{
    static const enum metric metrics[] = {METRIC_UTIL, METRIC_POWER, METRIC_MEM_USED,
                                          METRIC_MEM_TOTAL, METRIC_MEM_UTIL};
    struct table table = {.samples = {.device = device, .ticks = true}};
    int64_t time = random_below(3), usual[] = {0, 0, 0, 80 * GIB, 0};

    for (int row = 0; row < 1500 && time < TIME_MAX; row++) {
        struct reading reading = {0};
        if (row % 100 == 0) {
            usual[0] = 10000 * random_below(2);
            usual[1] = 1000 * random_below(400);
        }
        usual[2] += 20 * MIB;
        for (size_t i = 0; i < LENGTH(metrics); i++)
            reading_set(&reading, metrics[i],
                        device % 2 ? wild_value(metrics[i], usual[i]) : usual[i]);
        table_add(&table, time, &reading);
        time += random_below(500) ? interval : random_below(TIME_MAX / 8);
    }
    sink_samples(sink, &table.samples);
    table_free(&table);
}

TEST(wild_input_gives_sound_findings)
{
    static const int64_t intervals[] = {0, 1, SECOND, HOUR, TIME_MAX / 1600, TIME_MAX / 4};
    size_t fired = 0;

    for (int seed = 0; seed < 20 * seeds(); seed++) {
        struct made_files made = RUN(ENDS(139, 1), ENDS(RUNNING, 1), ENDS(0, 1e9));
        struct analysis *analysis = analysis_new(false);
        made.mode = seed % 2 ? JOB_RUN : JOB_LOG;
        made.interval = intervals[random_below(LENGTH(intervals))];
        for (int i = 0; i < 3; i++) {
            define_file(&made, i, analysis_sink(analysis));
            sample_wildly(i, made.interval, analysis_sink(analysis));
        }
        struct result *result = analysis_finish(analysis);
        FOR_EACH(finding, result->findings.list) {
            assert_true(finding->lost_time >= 0 && finding->when.start <= finding->when.end);
            assert_null(strstr(finding->message.data, "nan"));
        }
        fired += find(result, "stalled") != NULL;
        result_free(result);
    }
    assert_true(fired > 0);
}

/* The files are read by turns, for 300 s up to now. The second host's clock is `behind`. */
static bool is_silent_live(struct made_files made, double behind)
{
    struct job_history *history = job_history_new(true);
    struct analysis *analysis = analysis_new(true);

    made.origin = clock_now() - 300 * SECOND;
    for (int i = 0; i < 2; i++)
        define_file(&made, i, &history->sink);
    for (int second = 0; second < 300; second++) {
        sample_file(&made, 1, second - behind, second - behind + 1, &history->sink);
        sample_file(&made, 0, second, second + 1, &history->sink);
    }
    for (int i = 0; i < 2; i++) {
        define_file(&made, i, analysis_sink(analysis));
        sample_file(&made, i, 240, 300, analysis_sink(analysis));
    }
    struct result *result = analysis_finish_live(analysis, history);
    bool is_silent = find(result, "silent-host") != NULL;
    result_free(result);
    job_history_free(history);
    return is_silent;
}

TEST(a_live_view_allows_for_delay_and_for_clocks)
{
    struct made_files monitors = {{ENDS(RUNNING, 999), ENDS(CLOSED, 100)}, .mode = JOB_MONITOR};

    assert_true(is_silent_live(RUN(ENDS(RUNNING, 999), ENDS(RUNNING, 100)), 0));
    assert_false(is_silent_live(RUN(ENDS(RUNNING, 999), ENDS(RUNNING, 275)), 0));
    assert_false(is_silent_live(RUN(ENDS(RUNNING, 999), ENDS(RUNNING, 999)), 120));
    assert_false(is_silent_live(RUN(ENDS(RUNNING, 999), ENDS(0, 100)), 0));
    assert_false(is_silent_live(monitors, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_failure_is_named_and_not_its_victims),
        cmocka_unit_test(a_rank_that_aborts_may_outlive_its_victims),
        cmocka_unit_test(no_rank_is_blamed_for_a_cancelled_job),
        cmocka_unit_test(only_the_last_attempt_can_fail),
        cmocka_unit_test(a_step_that_was_stopped_does_not_hide_a_later_crash),
        cmocka_unit_test(a_failure_after_the_chosen_span_is_left_out),
        cmocka_unit_test(an_executor_that_its_driver_ends_has_not_failed),
        cmocka_unit_test(a_recording_that_stops_with_no_end_is_silent),
        cmocka_unit_test(an_orderly_end_or_a_late_file_is_no_silence),
        cmocka_unit_test(a_rank_that_fails_after_a_host_has_gone_is_not_blamed),
        cmocka_unit_test(a_log_that_stops_in_mid_job_is_silent),
        cmocka_unit_test(logs_need_not_end_together),
        cmocka_unit_test(wild_input_gives_sound_findings),
        cmocka_unit_test(a_live_view_allows_for_delay_and_for_clocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
