/* A log of causes, read for any span, against a list of its segments. */
#include "analysis/result/account.h"
#include "unit.h"

enum { SEGMENTS = 3 * TIME_LOG_BLOCK + 100, TRIES = 300 };

struct made_log {
    struct time_log log;
    int64_t ends[SEGMENTS];
    uint32_t causes[SEGMENTS];
};

/* Some waits need two entries, so that a block may end between those. */
static void make_log(struct made_log *made)
{
    int64_t time = 0;

    made->log = (struct time_log){.spool = spool_new(1 << 20)};
    for (size_t i = 0; i < SEGMENTS; i++) {
        time += 1 + random_below(random_below(4) ? MICROSECOND : 10 * SECOND);
        made->ends[i] = time;
        made->causes[i] = (uint32_t)random_below(CAUSES);
        time_log_extend(&made->log, time, made->causes[i]);
    }
}

static void assert_totals(const struct made_log *made, struct interval span,
                          const struct cause_segment *segments, size_t count)
{
    int64_t left[CAUSES] = {[CAUSE_NONE] = MAX(span.end - MAX(span.start, made->log.last), 0)};

    for (size_t i = 0; i < SEGMENTS; i++)
        left[made->causes[i]] +=
            MAX(MIN(made->ends[i], span.end) - MAX(i ? made->ends[i - 1] : 0, span.start), 0);
    for (size_t i = 0; i < count; i++)
        left[segments[i].cause] -= segments[i].duration;
    for (size_t cause = 0; cause < CAUSES; cause++)
        assert_int_equal(left[cause], 0);
}

TEST(a_strip_has_each_causes_time_whether_or_not_it_is_binned)
{
    static struct made_log made;
    int binned = 0;

    make_log(&made);
    for (int i = 0; i < TRIES; i++) {
        int64_t start = random_below(made.log.last);
        struct interval span = {start, start + 1 + random_below(made.log.last / 4)};
        size_t limit = 1 + (size_t)random_below(1000);
        struct cause_strip strip = cause_log_read(&made.log, span, limit);

        assert_totals(&made, span, strip.segments.at, strip.segments.count);
        assert_true(strip.segments.count <= (strip.bin ? 3 * limit + CAUSES : limit));
        if (!strip.bin)
            assert_totals(&made, (struct interval){start, start + strip.segments.at->duration},
                          strip.segments.at, 1);
        binned += strip.bin > 0;
        free(strip.segments.at);
    }
    assert_in_range(binned, TRIES / 10, TRIES - TRIES / 10);
    spool_free(made.log.spool);
    time_log_free(&made.log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strip_has_each_causes_time_whether_or_not_it_is_binned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
