#include "base/clock.h"
#include "base/text.h"
#include "source/align.h"
#include "unit.h"

enum { HOSTS = 3, RANKS = 4 * HOSTS, BARRIERS = 10 };

/* Barriers on a busy machine, in true time. */
struct barriers {
    struct collective_time of[RANKS][BARRIERS];
};

static int64_t random_delay(void)
{
    return MICROSECOND + random_below(random_below(3) ? 8 * MILLISECOND : 10 * MICROSECOND);
}

static struct barriers random_barriers(void)
{
    struct barriers barriers;

    for (int i = 0; i < BARRIERS; i++) {
        int64_t complete = DAY + i * (20 * MILLISECOND);
        for (int rank = 0; rank < RANKS; rank++)
            barriers.of[rank][i] = (struct collective_time){i + 1, complete - random_delay(),
                                                            complete + random_delay()};
    }
    return barriers;
}

/* The least time that a rank of each clock together spent in one barrier. */
static int64_t tightest_bound(const struct barriers *barriers, int clock, int other_clock)
{
    int64_t tightest = INT64_MAX;

    for (int a = clock; a < RANKS; a += HOSTS) {
        for (int b = other_clock; b < RANKS; b += HOSTS) {
            for (int i = 0; i < BARRIERS; i++) {
                const struct collective_time *x = &barriers->of[a][i], *y = &barriers->of[b][i];
                tightest = MIN(tightest, x->end - x->start + y->end - y->start);
            }
        }
    }
    return tightest;
}

struct files {
    ARRAY(struct clock_evidence) list;
};

static void add_file(struct files *files, int host, const struct collective_time *collectives,
                     int count, int64_t clock_error)
{
    struct clock_evidence file = {0};
    struct fact job = fact_new(FACT_JOB);

    TEXT_FORMAT(job.job.host, "node%d", host);
    clock_evidence_add(&file, &job);
    for (const struct collective_time *at = collectives; at < collectives + count; at++) {
        struct collective_time seen = {at->number, at->start + clock_error, at->end + clock_error};
        clock_evidence_add(&file, &(struct fact){.kind = FACT_COLLECTIVE, .collective = seen});
    }
    ARRAY_PUSH(files->list, file);
}

static int64_t solve(struct files *files)
{
    struct clock_evidence *each[RANKS];

    for (size_t i = 0; i < files->list.count; i++)
        each[i] = &files->list.at[i];
    return align_solve(each, files->list.count);
}

static void free_files(struct files *files)
{
    FOR_EACH(file, files->list)
        clock_evidence_free(file);
    free(files->list.at);
}

/* Rank r reads clock r % HOSTS. In odd rounds the clocks differ although the host's name is one. */
TEST(every_rank_of_a_clock_helps_to_place_it_whichever_file_comes_first)
{
    for (int round = 0; round < 500; round++) {
        struct barriers barriers = random_barriers();
        struct files files = {0};
        int first = (int)random_below(RANKS);

        for (int i = 0; i < RANKS; i++) {
            int rank = (first + i) % RANKS, clock = rank % HOSTS;
            add_file(&files, round % 2 ? 0 : clock, barriers.of[rank], BARRIERS,
                     clock * (50 * MILLISECOND));
        }
        solve(&files);
        for (int i = 0; i < RANKS; i++) {
            int clock = (first + i) % HOSTS, reference = first % HOSTS;
            assert_int_equal(files.list.at[i].shift.offset, files.list.at[i % HOSTS].shift.offset);
            assert_near(files.list.at[i].shift.offset, (reference - clock) * (50 * MILLISECOND),
                        (double)tightest_bound(&barriers, clock, reference));
        }
        free_files(&files);
    }
}

TEST(a_host_is_placed_although_its_first_rank_came_to_no_barrier)
{
    const struct collective_time barrier = {1, DAY, DAY + MICROSECOND};
    struct files files = {0};

    add_file(&files, 0, NULL, 0, 0);
    add_file(&files, 0, &barrier, 1, 0);
    add_file(&files, 1, NULL, 0, SECOND);
    add_file(&files, 1, &barrier, 1, SECOND);
    assert_int_equal(solve(&files), SECOND);
    for (int i = 0; i < 4; i++)
        assert_int_equal(files.list.at[i].shift.offset, i < 2 ? 0 : -SECOND);
    free_files(&files);
}

/* The second rank leaves most barriers 5 ms late. Its clock jitters by 3 us in the other two. */
TEST(bounds_that_barely_disagree_still_outweigh_late_exits)
{
    struct collective_time prompt[BARRIERS], late[BARRIERS];
    struct files files = {0};

    for (int i = 0; i < BARRIERS; i++) {
        int64_t start = DAY + i * (20 * MILLISECOND), jitter = i == 1 ? 3 * MICROSECOND : 0;
        prompt[i] = (struct collective_time){i + 1, start, start + MICROSECOND};
        late[i] = (struct collective_time){
            i + 1, start + jitter, start + jitter + (i < 2 ? MICROSECOND : 5 * MILLISECOND)};
    }
    add_file(&files, 0, prompt, BARRIERS, 0);
    add_file(&files, 1, late, BARRIERS, SECOND);
    solve(&files);
    assert_near(files.list.at[1].shift.offset, -SECOND, 3 * MICROSECOND);
    free_files(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_of_a_clock_helps_to_place_it_whichever_file_comes_first),
        cmocka_unit_test(a_host_is_placed_although_its_first_rank_came_to_no_barrier),
        cmocka_unit_test(bounds_that_barely_disagree_still_outweigh_late_exits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
