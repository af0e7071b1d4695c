/* Each of N writers keeps the interval that it was asked for, so the waits between their samples
 * are uneven, yet any N in a row add up to that interval. One writer's jitter has no such rhythm.
 * Where the rhythm is faint, or one writer could have made it, a second sign is needed. */
#include "import/logs/interleaving.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"

/* A long log is looked at in windows, one in so many. Each is judged in blocks, since a writer may
 * start late or end early. */
enum { WINDOW = 256, WINDOWS_APART = 16, BLOCK_MIN = 24, ROUNDS_MIN = 3 };

/* A timer's ticks and the driver's own pauses make a rhythm below this. */
#define UNEVENNESS_MIN (10.0 * MILLISECOND)

enum { POWER, UTIL, MEM_USED, MEM_TOTAL };
static const enum metric telling[INTERLEAVING_METRICS] = {[POWER] = METRIC_POWER,
                                                          [UTIL] = METRIC_UTIL,
                                                          [MEM_USED] = METRIC_MEM_USED,
                                                          [MEM_TOTAL] = METRIC_MEM_TOTAL};

struct block {
    const struct interleaving_sample *at;
    size_t count;
};

enum rhythm { RHYTHM_NONE, RHYTHM_FAINT, RHYTHM_OF_PAUSES, RHYTHM_CLEAR };

static double span(struct block block, size_t from, size_t waits)
{
    return (double)(block.at[from + waits].time - block.at[from].time);
}

/* The median over a block's first, middle and last rounds, so that one gap does not decide it. */
static double typical(struct block block, size_t writers, double (*measure)(struct block round))
{
    size_t last = block.count - 1 - writers;
    double a = measure((struct block){block.at, writers + 1});
    double b = measure((struct block){block.at + last / 2, writers + 1});
    double c = measure((struct block){block.at + last, writers + 1});

    return MAX(MIN(a, b), MIN(MAX(a, b), c));
}

static double period_of(struct block round)
{
    return span(round, 0, round.count - 1);
}

/* The mean absolute deviation of the waits. */
static double unevenness_of(struct block round)
{
    double waits = (double)(round.count - 1), mean = period_of(round) / waits, total = 0;

    for (size_t i = 0; i + 1 < round.count; i++)
        total += fabs(span(round, i, 1) - mean);
    return total / waits;
}

/* Whether all but one wait of a round are alike: one writer at its interval, and then a pause. */
static bool is_steady_but_for_a_pause(struct block block, size_t writers)
{
    double usual = MIN(span(block, 0, 1), span(block, 1, 1));
    size_t alike = 0;

    for (size_t i = 0; i < writers; i++)
        alike += fabs(span(block, i, 1) - usual) <= usual / 10;
    return writers > 2 && usual >= 2 * UNEVENNESS_MIN && alike + 1 >= writers;
}

static enum rhythm find_rhythm(struct block block, size_t writers, double resolution)
{
    double period = typical(block, writers, period_of), even = period / (double)writers;
    double unevenness = typical(block, writers, unevenness_of);
    size_t rounds = block.count - writers, off_the_beat = 0;

    if (unevenness < 0.75 * resolution || unevenness < 0.03 * even)
        return RHYTHM_NONE;

    /* A few rounds can agree by chance, so they must agree closely. */
    double tolerance = unevenness / (rounds >= 12 ? 4 : 16);
    for (size_t i = 0; i < rounds; i++)
        off_the_beat += fabs(span(block, i, writers) - period) > tolerance;
    if (8 * off_the_beat > rounds)
        return RHYTHM_NONE;
    if (unevenness < MAX(UNEVENNESS_MIN, 0.15 * even))
        return RHYTHM_FAINT;
    return is_steady_but_for_a_pause(block, writers) ? RHYTHM_OF_PAUSES : RHYTHM_CLEAR;
}

/* Whether a reading is much closer to the one a round before than to the one just before. */
static bool takes_turns(struct block block, size_t writers, size_t reading)
{
    double by_row = 0, by_round = 0;

    for (size_t i = writers; i < block.count; i++) {
        by_row += fabs(block.at[i].value[reading] - block.at[i - 1].value[reading]);
        by_round += fabs(block.at[i].value[reading] - block.at[i - writers].value[reading]);
    }
    return 4 * by_round < by_row;
}

static bool any_takes_turns(struct block block, size_t writers)
{
    return takes_turns(block, writers, POWER) || takes_turns(block, writers, UTIL) ||
           takes_turns(block, writers, MEM_USED);
}

/* Short runs that were appended to one file have a rhythm too, and a header in each round. */
static bool has_header_each_round(struct block block, size_t writers)
{
    size_t headers = block.at[block.count - 1].headers - block.at[0].headers;

    return headers + 1 >= block.count / writers && headers <= block.count / writers;
}

static bool shares_times(struct block block)
{
    size_t shared = 0;

    for (size_t i = 0; i + 1 < block.count; i++)
        shared += span(block, i, 1) == 0;
    return block.at[block.count - 1].time != 0 && shared > 0 && 3 * shared >= block.count;
}

static double find_resolution(struct block block)
{
    int64_t resolution = MINUTE;

    for (size_t i = 0; i < block.count; i++) {
        while (block.at[i].time % resolution != 0)
            resolution = resolution == MINUTE ? SECOND : resolution / 10;
    }
    return (double)resolution;
}

static void conclude(struct interleaving *interleaving, enum interleaving_verdict verdict,
                     struct block block, size_t writers)
{
    if (verdict <= interleaving->verdict)
        return;
    interleaving->verdict = verdict;
    interleaving->writers = writers;
    interleaving->line = block.at[1].line;
    interleaving->period = writers ? (int64_t)MAX(typical(block, writers, period_of), 0) : 0;
}

static void judge(struct interleaving *interleaving, struct block block, size_t writers,
                  double resolution)
{
    bool opened = interleaving->opening_headers == writers;
    enum rhythm rhythm = !opened && has_header_each_round(block, writers)
                             ? RHYTHM_NONE
                             : find_rhythm(block, writers, resolution);

    if (rhythm == RHYTHM_CLEAR || (rhythm && opened) ||
        ((rhythm || opened || shares_times(block)) && any_takes_turns(block, writers)) ||
        takes_turns(block, writers, MEM_TOTAL))
        conclude(interleaving, INTERLEAVING_CERTAIN, block, writers);
    /* One GPU's load may keep step with the sampling, but its memory use seldom changes. */
    else if (opened || rhythm == RHYTHM_OF_PAUSES ||
             (writers <= 4 && takes_turns(block, writers, MEM_USED)))
        conclude(interleaving, INTERLEAVING_POSSIBLE, block, writers);
}

static void judge_window(struct interleaving *interleaving)
{
    struct block window = {interleaving->window.at, interleaving->window.count};
    double resolution = find_resolution(window);
    /* A spreadsheet may show whole seconds with three decimals. */
    bool precise = interleaving->precise && resolution < SECOND;

    for (size_t writers = 2; ROUNDS_MIN * writers <= window.count; writers++) {
        size_t size = MIN(MAX(BLOCK_MIN, 4 * writers), window.count);
        for (size_t from = 0; from + size <= window.count; from += size)
            judge(interleaving, (struct block){window.at + from, size}, writers,
                  precise ? MILLISECOND : resolution);
    }
    if (window.count > 1 && shares_times(window))
        conclude(interleaving,
                 precise || interleaving->once_a_second ? INTERLEAVING_CERTAIN
                                                        : INTERLEAVING_POSSIBLE,
                 window, 0);
    interleaving->window.count = 0;
}

void interleaving_add(struct interleaving *interleaving, const struct row *row, int64_t time)
{
    size_t earlier = interleaving->samples++;

    if (row->headers > earlier)
        interleaving->opening_headers = row->headers;
    if (earlier / WINDOW % WINDOWS_APART != 0)
        return;

    struct interleaving_sample sample = {time, row->line, row->headers, {0}};
    for (size_t i = 0; i < INTERLEAVING_METRICS; i++)
        sample.value[i] = (double)MAX(reading_get(&row->reading, telling[i]), 0);
    ARRAY_PUSH(interleaving->window, sample);
    /* Rows that name no GPU may share a time because they are different GPUs'. */
    interleaving->precise = row->timestamp.precise && row->timestamp_is_own && !row->anonymous;
    interleaving->once_a_second = row->once_a_second;
    if (interleaving->window.count == WINDOW)
        judge_window(interleaving);
}

void interleaving_finish(struct interleaving *interleaving)
{
    judge_window(interleaving);
    free(interleaving->window.at);
    interleaving->window.at = NULL;
    interleaving->window.capacity = 0;
}
