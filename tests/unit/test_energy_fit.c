/* Made-up kernels of known power, seen through each kind of sensor. */
#include <stdio.h>

#include "analysis/analysis.h"
#include "analysis/stats/regression.h"
#include "trace.h"

#define START (20000 * DAY)
#define STEP (MILLISECOND / 10)
#define IDLE_WATTS 60

enum { KERNELS = 4 };

static const struct sensor {
    const char *name;
    int64_t period, window; /* in ms */
    bool exponential;
    double grain; /* in watts */
} sensors[] = {
    {"Kepler", 15, 150, true, 0.01}, {"Maxwell", 100, 100, true, 0.01},
    {"Volta", 20, 10, false, 0.01},  {"Turing", 100, 100, false, 0.01},
    {"A100", 100, 25, false, 0.01},  {"mean", 100, 1000, false, 0.01},
    {"AMD", 8, 8, false, 1},
};

static const char *const names[KERNELS] = {"a", "b", "c", "d"};

struct trial {
    struct result *result;
    struct traced_job job;
    ARRAY(double) joules_by_step; /* all that was drawn by then */
    double watts[KERNELS], truth[KERNELS];
    int64_t durations[KERNELS];
    uint32_t launches;
};

static double uniform(double low, double high)
{
    return low + (high - low) * (double)random_below(1 << 30) / (1 << 30);
}

static int64_t now(const struct trial *run)
{
    return START + (int64_t)(run->joules_by_step.count - 1) * STEP;
}

static void draw(struct trial *run, double watts, int64_t duration)
{
    for (; duration > 0; duration -= STEP) {
        double so_far = run->joules_by_step.at[run->joules_by_step.count - 1];
        ARRAY_PUSH(run->joules_by_step, so_far + watts * clock_seconds(STEP));
    }
}

static void add_event(struct trial *run, enum event_kind kind, int64_t start, int64_t end,
                      const char *name)
{
    trace_add(run->job.files, kind, name, start, end)->correlation =
        kind == EVENT_RANGE ? 0 : run->launches;
}

static double launch(struct trial *run, int kernel)
{
    double watts = run->watts[kernel] * uniform(0.98, 1.02);
    int64_t start = now(run), duration = run->durations[kernel];

    run->launches++;
    add_event(run, EVENT_API, start, start, "cudaLaunchKernel");
    add_event(run, EVENT_KERNEL, start, start + duration, names[kernel]);
    draw(run, watts, duration);
    run->truth[kernel] += watts * clock_seconds(duration);
    return watts * clock_seconds(duration);
}

static void begin(struct trial *run, int64_t poll)
{
    *run = (struct trial){.job = traced_job_new(1, 1)};
    run->job.interval = poll;
    for (int i = 0; i < KERNELS; i++) {
        run->watts[i] = uniform(130, 400);
        run->durations[i] = (20 + random_below(281)) * STEP;
    }
    ARRAY_PUSH(run->joules_by_step, 0);
    draw(run, IDLE_WATTS, 2 * SECOND);
}

static double mean_until(const struct trial *run, int64_t time, int64_t window)
{
    int64_t end = (time - START) / STEP, start = end - window / STEP;

    return start < 0 ? IDLE_WATTS
                     : (run->joules_by_step.at[end] - run->joules_by_step.at[start]) /
                           clock_seconds(window);
}

static void finish(struct trial *run, const struct sensor *sensor)
{
    int64_t poll = run->job.interval, lag = random_below(30 * MILLISECOND);
    int64_t update = START + random_below(SECOND / 10), faded_until = START;
    double value = IDLE_WATTS, charge = IDLE_WATTS;
    struct error error;

    draw(run, IDLE_WATTS, 2 * SECOND);
    for (int64_t time = START; time < now(run); time += poll + random_below(poll / 10)) {
        for (; update <= time; update += sensor->period * MILLISECOND) {
            for (; sensor->exponential && faded_until + MILLISECOND <= update - lag;
                 faded_until += MILLISECOND)
                charge += (mean_until(run, faded_until + MILLISECOND, MILLISECOND) - charge) /
                          (double)sensor->window;
            value = sensor->exponential
                        ? charge
                        : mean_until(run, update - lag, sensor->window * MILLISECOND);
            value = round((value + uniform(-3, 3)) / sensor->grain) * sensor->grain;
        }
        struct reading reading = {0};
        reading_put(&reading, METRIC_POWER, value);
        table_add(&run->job.samples, time, &reading);
    }
    run->result = analysis_run(&run->job.producer, &(struct analysis_options){0}, &error);
    assert_non_null(run->result);
}

static void end(struct trial *run)
{
    result_free(run->result);
    traced_job_free(&run->job);
    free(run->joules_by_step.at);
}

static const struct row_energy *energy_of(const struct trial *run, int kind, const char *name)
{
    static const struct row_energy none;

    FOR_EACH(row, run->result->events.tables[kind].rows) {
        if (text_equal((*row)->name, name))
            return &run->result->attribution.by_name.at[(*row)->number];
    }
    return &none;
}

/* Every second or so, the kernels and the pauses get new odds. */
static void shift_mixes(struct trial *run, int64_t duration)
{
    for (int64_t until = now(run) + duration; now(run) < until;) {
        double odds[KERNELS + 1], all = 0;
        for (int i = 0; i <= KERNELS; i++)
            odds[i] = all +=
                pow(uniform(0, 1), 2) / (i < KERNELS ? (double)run->durations[i] : 2e7);
        for (int64_t change = now(run) + (int64_t)uniform(3e8, 2e9); now(run) < change;) {
            int chosen = 0;
            for (double dice = uniform(0, all); odds[chosen] < dice;)
                chosen++;
            if (chosen < KERNELS)
                launch(run, chosen);
            else
                draw(run, IDLE_WATTS, 10 * MILLISECOND);
        }
    }
}

TEST(kernels_in_shifting_mixes_come_out_within_5_percent)
{
    enum { ROUNDS = 6 };

    for (const struct sensor *sensor = sensors; sensor < sensors + LENGTH(sensors); sensor++) {
        int covered = 0;
        double worst = 0, stated = 0;
        for (int round = 0; round < ROUNDS; round++) {
            struct trial run;
            begin(&run, (round % 2 ? 5 : 13) * MILLISECOND);
            shift_mixes(&run, MINUTE);
            finish(&run, sensor);
            for (int i = 0; i < KERNELS; i++) {
                const struct row_energy *energy = energy_of(&run, EVENT_KERNEL, names[i]);
                assert_int_equal(energy->basis, BASIS_FITTED);
                worst = fmax(worst, fabs(energy->joules / run.truth[i] - 1));
                stated += energy->error / run.truth[i] / (ROUNDS * KERNELS);
                covered += fabs(energy->joules - run.truth[i]) <= energy->error;
            }
            end(&run);
        }
        printf("%s: at worst %.1f%% off; +/-%.1f%% on average, which covered %d of %d\n",
               sensor->name, 100 * worst, 100 * stated, covered, ROUNDS * KERNELS);
        assert_true(worst <= 0.05 && stated <= 0.06 && covered >= 0.9 * ROUNDS * KERNELS);
    }
}

TEST(a_fixed_mix_is_a_group)
{
    for (size_t round = 0; round < 3 * LENGTH(sensors); round++) {
        struct trial run;
        double sum = 0, truth = 0;
        begin(&run, 5 * MILLISECOND);
        for (int i = 0; now(&run) < START + 20 * SECOND; i++)
            truth += launch(&run, i % 3);
        finish(&run, &sensors[round % LENGTH(sensors)]);
        const struct energy_part *largest = run.result->attribution.parts.at;
        assert_int_equal(largest->kind, PART_GROUP);
        assert_int_equal(largest->rows.count, 3);
        assert_near(largest->joules, truth, 0.05 * truth);
        assert_true(isnan(result_row_joules(run.result, largest->rows.at[0])));
        FOR_EACH(part, run.result->attribution.parts)
            sum += part->joules;
        assert_near(sum, run.result->telemetry.energy.gpu, 1e-6);
        end(&run);
    }
}

/* One kernel draws less in one phase than in the other, which no fit of kernels can know. */
TEST(a_long_range_gets_what_was_measured)
{
    for (const struct sensor *sensor = sensors; sensor < sensors + LENGTH(sensors); sensor++) {
        struct trial run;
        double truth[2] = {0};
        begin(&run, 5 * MILLISECOND);
        for (int phase = 0; phase < 4; phase++) {
            int64_t start = now(&run);
            run.watts[0] = phase % 2 ? 350 : 200;
            for (; now(&run) < start + 8 * SECOND; draw(&run, IDLE_WATTS, MILLISECOND))
                truth[phase % 2] += launch(&run, 0);
            add_event(&run, EVENT_RANGE, start, now(&run), names[phase % 2]);
        }
        finish(&run, sensor);
        for (int i = 0; i < 2; i++) {
            const struct row_energy *energy = energy_of(&run, EVENT_RANGE, names[i]);
            assert_int_equal(energy->basis, BASIS_INTEGRATED);
            assert_near(energy->joules, truth[i], fmin(0.05 * truth[i], energy->error));
        }
        end(&run);
    }
}

TEST(a_trace_too_long_to_keep_is_sampled)
{
    struct trial run;

    begin(&run, 5 * MILLISECOND);
    for (int i = 0; i < KERNELS; i++)
        run.durations[i] = STEP;
    shift_mixes(&run, 3 * MINUTE);
    finish(&run, &sensors[4]);
    assert_true(run.result->attribution.sampled);
    for (int i = 0; i < KERNELS; i++)
        assert_near(energy_of(&run, EVENT_KERNEL, names[i])->joules, run.truth[i],
                    0.05 * run.truth[i]);
    end(&run);
}

/* At the best answer, no unknown can improve it by rising, nor by falling unless it is at 0. */
TEST(the_regression_is_never_negative_and_cannot_be_bettered)
{
    enum { ROWS = 12, SIZE = 6 };

    for (int round = 0; round < 500; round++) {
        struct regression regression = {.size = SIZE};
        double x[ROWS][SIZE], y[ROWS], solution[SIZE], slopes[SIZE] = {0}, squares = 0;
        for (int row = 0; row < ROWS; row++) {
            for (int i = 0; i < SIZE; i++)
                x[row][i] = uniform(0, 1);
            regression_add(&regression, x[row], y[row] = uniform(-1, 3));
        }
        double said = regression_solve(&regression, solution);
        for (int row = 0; row < ROWS; row++) {
            double residual = -y[row];
            for (int i = 0; i < SIZE; i++)
                residual += x[row][i] * solution[i];
            for (int i = 0; i < SIZE; i++)
                slopes[i] += residual * x[row][i];
            squares += residual * residual;
        }
        assert_near(said, squares, 1e-9);
        for (int i = 0; i < SIZE; i++)
            assert_true(solution[i] >= 0 && slopes[i] > -1e-8 &&
                        (solution[i] == 0 || slopes[i] < 1e-8));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_in_shifting_mixes_come_out_within_5_percent),
        cmocka_unit_test(a_fixed_mix_is_a_group),
        cmocka_unit_test(a_long_range_gets_what_was_measured),
        cmocka_unit_test(a_trace_too_long_to_keep_is_sampled),
        cmocka_unit_test(the_regression_is_never_negative_and_cannot_be_bettered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
