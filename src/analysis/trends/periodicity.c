#include "analysis/trends/periodicity.h"

#include <math.h>

#include "base/clock.h"

/* In seconds. What is shorter is taken for a part of each step. */
#define SHORTEST_DIP 3.0
#define SHORTEST_PERIOD 15.0
#define LONGEST_DIP 0.5 /* of the period */

/* Sampling that beats against a job's steps gives regular dips too, mostly of one sample or at a
 * period of a few. So such a period must be long. */
#define ALIASED_SECONDS 300.0
#define ALIASED_SAMPLES 9
#define ALIASED_SAMPLES_IF_SINGLE 20

/* How far an interval may be from the period. Few dips are easily regular by chance, so they have
 * less room. */
#define JITTER 0.2
#define JITTER_PER_INTERVAL 0.04

enum {
    CLASSES = 12,
    BLOCK = 32,
    FEWEST_INTERVALS = 3,
    FEWEST_LATER_INTERVALS = 10, /* in a block that follows irregular ones */
};

struct dip {
    struct downtime lost;
    int64_t samples;
};

struct dip_class {
    ARRAY(struct dip) block; /* its first dip is the last of the block before, if any */
    bool is_later_block;
    struct periodic_stall latest, costliest; /* of the blocks before */
};

struct block {
    struct dip at[BLOCK];
    size_t count;
};

static double seconds_between(const struct dip *earlier, const struct dip *later)
{
    return clock_seconds(later->lost.when.start - earlier->lost.when.start);
}

static double median_interval(const struct block *block)
{
    int64_t intervals[BLOCK];

    for (size_t i = 1; i < block->count; i++)
        intervals[i - 1] = block->at[i].lost.when.start - block->at[i - 1].lost.when.start;
    qsort(intervals, block->count - 1, sizeof *intervals, clock_compare);
    return clock_seconds(intervals[(block->count - 1) / 2]);
}

static void add_downtime(struct downtime *sum, const struct downtime *more)
{
    sum->when = (struct interval){sum->when.end ? sum->when.start : more->when.start,
                                  MAX(sum->when.end, more->when.end)};
    sum->seconds += more->seconds;
    sum->busy_seconds += more->busy_seconds;
    sum->joules += more->joules;
}

/* Adds the dips that are one period from another dip. The block's first may be there already. */
static struct periodic_stall add_beats(struct periodic_stall series, const struct block *block,
                                       double period, double slack)
{
    bool on_beat[BLOCK] = {false};

    for (size_t from = 0; from < block->count; from++) {
        size_t to = from + 1;
        while (to < block->count &&
               seconds_between(&block->at[from], &block->at[to]) < period - slack)
            to++;
        double interval =
            to < block->count ? seconds_between(&block->at[from], &block->at[to]) : INFINITY;
        if (interval <= period + slack && !on_beat[to]) {
            on_beat[from] = on_beat[to] = true;
            series.period += (interval - series.period) / ++series.periods;
        }
        if (on_beat[from] && block->at[from].lost.when.end > series.lost.when.end) {
            add_downtime(&series.lost, &block->at[from].lost);
            series.dips++;
        }
    }
    return series;
}

static struct periodic_stall find_new_series(const struct block *block, size_t fewest_intervals)
{
    size_t intervals = block->count - 1;
    double seconds = 0, samples = 0;

    if (intervals < fewest_intervals)
        return (struct periodic_stall){0};
    for (size_t i = 0; i < block->count; i++) {
        seconds += block->at[i].lost.seconds;
        samples += (double)block->at[i].samples;
    }
    double period = median_interval(block), sampling = seconds / samples;
    double jitter = JITTER_PER_INTERVAL * (double)(intervals - 2) + sampling / period;
    struct periodic_stall series =
        add_beats((struct periodic_stall){0}, block, period, fmin(jitter, JITTER) * period);
    size_t needed = intervals - (intervals - 2) / 4;
    bool may_be_aliased = samples < 1.5 * (double)block->count
                              ? period < fmax(ALIASED_SECONDS, ALIASED_SAMPLES_IF_SINGLE * sampling)
                              : period < fmin(ALIASED_SECONDS, ALIASED_SAMPLES * sampling);

    if (series.periods < (double)needed || series.period < SHORTEST_PERIOD || may_be_aliased ||
        series.lost.seconds > LONGEST_DIP * series.dips * series.period)
        return (struct periodic_stall){0};
    return series;
}

static struct periodic_stall costlier(struct periodic_stall a, struct periodic_stall b)
{
    return b.lost.seconds > a.lost.seconds ? b : a;
}

/* The class's latest series, once it has seen the block. */
static struct periodic_stall judge_block(const struct dip_class *dips, const struct block *block)
{
    double period = dips->latest.period;

    if (block->count < 2)
        return dips->latest;
    if (dips->latest.dips > 0 && fabs(median_interval(block) - period) <= JITTER * period)
        return add_beats(dips->latest, block, period, JITTER * period);

    struct periodic_stall series =
        find_new_series(block, dips->is_later_block ? FEWEST_LATER_INTERVALS : FEWEST_INTERVALS);
    return series.dips > 0 ? series : dips->latest;
}

static struct block copy_block(const struct dip_class *dips)
{
    struct block block;

    block.count = 0;
    FOR_EACH(dip, dips->block)
        block.at[block.count++] = *dip;
    return block;
}

/* A dip of just the class's length must not drop out for a sample that came a little early. */
static bool is_in_class(const struct pause *dip, size_t number)
{
    return number < CLASSES && dip->lost.seconds >= 0.95 * SHORTEST_DIP * (1 << number);
}

static void add_to_class(struct dip_class *dips, struct dip dip)
{
    ARRAY_PUSH(dips->block, dip);
    if (dips->block.count < BLOCK)
        return;
    struct block block = copy_block(dips);
    dips->latest = judge_block(dips, &block);
    dips->costliest = costlier(dips->costliest, dips->latest);
    dips->is_later_block = true;
    dips->block.at[0] = dip;
    dips->block.count = 1;
}

void periodicity_add(struct periodicity *periodicity, const struct pause *dip)
{
    struct pause *latest = &periodicity->latest;
    double between = clock_seconds(dip->lost.when.start - latest->lost.when.end);

    if (!is_in_class(dip, 0))
        return;
    /* A checkpoint copies from the GPU now and then. */
    if (latest->samples > 0 && between <= MIN(latest->lost.seconds, dip->lost.seconds) / 2) {
        add_downtime(&latest->lost, &dip->lost);
        latest->samples += dip->samples;
        return;
    }
    for (size_t i = 0; is_in_class(latest, i); i++) {
        ARRAY_EXTEND(periodicity->classes, i);
        add_to_class(&periodicity->classes.at[i], (struct dip){latest->lost, latest->samples});
    }
    *latest = *dip;
}

struct periodic_stall periodicity_find(const struct periodicity *periodicity)
{
    const struct pause *latest = &periodicity->latest;
    struct periodic_stall costliest = {0};

    FOR_EACH(dips, periodicity->classes) {
        struct block block = copy_block(dips);
        if (is_in_class(latest, (size_t)(dips - periodicity->classes.at)))
            block.at[block.count++] = (struct dip){latest->lost, latest->samples};
        costliest = costlier(costliest, costlier(dips->costliest, judge_block(dips, &block)));
    }
    return costliest;
}

void periodicity_clear(struct periodicity *periodicity)
{
    FOR_EACH(dips, periodicity->classes)
        free(dips->block.at);
    free(periodicity->classes.at);
    *periodicity = (struct periodicity){0};
}
