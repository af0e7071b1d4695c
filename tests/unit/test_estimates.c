/* Medians' confidence intervals, on seeded series; and the overlap of several GPUs' work. */
#include "analysis/overlap.h"
#include "analysis/stats/estimate.h"
#include "base/clock.h"
#include "unit.h"

enum { ROUNDS = 1000, COUNT_MAX = 1000 };

static double uniform(void)
{
    return ((double)random_below(1 << 30) + 0.5) / (1 << 30);
}

static double normal(void)
{
    return sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform());
}

/* Log-normal steps whose noise is AR(1), and of which a share take ten times as long. */
struct steps {
    size_t count;
    double memory, outliers;
};

static struct estimate measure(struct steps steps, double median)
{
    double values[COUNT_MAX], noise = normal();

    for (size_t i = 0; i < steps.count; i++) {
        noise = steps.memory * noise + sqrt(1 - steps.memory * steps.memory) * normal();
        values[i] = median * exp(0.05 * noise) * (uniform() < steps.outliers ? 10 : 1);
    }
    return estimate_median(values, steps.count);
}

TEST(the_interval_holds_the_true_change)
{
    static const struct steps kinds[] = {{2, 0, 0},       {3, 0, 0},    {4, 0, 0},
                                         {5, 0, 0},       {9, 0, 0},    {30, 0, 0.1},
                                         {100, 0.5, 0.1}, {1000, 0, 0}, {1000, 0.95, 0}};

    for (size_t kind = 0; kind < LENGTH(kinds); kind++) {
        int held = 0;
        for (int round = 0; round < ROUNDS; round++) {
            struct change change =
                estimate_change(measure(kinds[kind], 100), measure(kinds[kind], 110));
            held += change.low <= 0.1 && 0.1 <= change.high;
        }
        assert_in_range(held, 930, 999);
    }
}

TEST(the_count_that_is_asked_for_settles_most_runs)
{
    struct estimate few = {100, 0, 20};

    for (int round = 0; round < ROUNDS; round++)
        few.error += measure((struct steps){20, 0, 0}, 100).error / ROUNDS;
    struct estimate slower = {107, 1.07 * few.error, 20};
    struct steps enough = {(size_t)estimate_count_to_settle(few, slower, 0.05), 0, 0};
    int settled = 0;

    assert_in_range(enough.count, 21, COUNT_MAX);
    for (int round = 0; round < ROUNDS; round++)
        settled += estimate_change(measure(enough, 100), measure(enough, 107)).low > 0.05;
    assert_in_range(settled, 700, 900);
    assert_int_equal(estimate_count_to_settle(few, (struct estimate){105, few.error, 20}, 0.05),
                     -1);
}

static int as_percent(uint32_t tag)
{
    return (int)tag;
}

TEST(the_overlap_is_that_of_each_moment)
{
    enum { GPUS = 5, MOMENTS = 3000 };
    struct spool *spool = spool_new(1 << 20);
    struct time_log logs[GPUS] = {0};
    struct overlap_logs all = {.busy_percent = as_percent};
    struct overlap expected = {0};

    for (int gpu = 0; gpu < GPUS; gpu++) {
        logs[gpu].spool = spool;
        ARRAY_PUSH(all.gpus, &logs[gpu]);
    }
    for (int64_t second = 1; second <= MOMENTS; second++) {
        double sum = 0, most = 0;
        for (int gpu = 0; gpu < GPUS; gpu++) {
            uint32_t percent = random_below(3) ? 0 : (uint32_t)random_below(101);
            time_log_extend(&logs[gpu], second * SECOND, percent);
            sum += percent / 100.0;
            most = fmax(most, percent / 100.0);
        }
        expected =
            (struct overlap){expected.seconds + 1, expected.mean_busy + sum / GPUS,
                             expected.most_busy + most, expected.none_busy + fmax(1 - sum, 0)};
    }
    struct overlap found = overlap_find(&all, (struct interval){0, TIME_MAX});
    assert_near(found.seconds, expected.seconds, 1e-6);
    assert_near(found.mean_busy, expected.mean_busy, 1e-6);
    assert_near(found.most_busy, expected.most_busy, 1e-6);
    assert_near(found.none_busy, expected.none_busy, 1e-6);
    for (int gpu = 0; gpu < GPUS; gpu++)
        time_log_free(&logs[gpu]);
    free((void *)all.gpus.at);
    spool_free(spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_holds_the_true_change),
        cmocka_unit_test(the_count_that_is_asked_for_settles_most_runs),
        cmocka_unit_test(the_overlap_is_that_of_each_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
