#include "analysis/trends/leak.h"

#include <math.h>

#include "analysis/trends/growth.h"
#include "base/clock.h"
#include "base/units.h"

/* Shares of the stretch's peak, below which memory counts as freed. Other programs use a host's
 * memory too, but a job that leaves a GPU leaves next to nothing. */
#define FREED (1.0 / 3)
#define GPU_FREED 0.1

#define FULL 0.9 /* of the capacity */

#define SHORTEST_GROWTH (45 * SECOND)
#define LONG_GROWTH (10 * MINUTE)
#define LEAST_GROWTH (256.0 * MIB)
#define LEAST_SHARE 0.05 /* of what was in use at its start */
#define HORIZON 30.0     /* it must run out within so many times as long as it has grown */

/* Where the limit is unknown, as a cgroup's is. */
#define LARGE_GROWTH (1.0 * GIB)
#define LARGE_SHARE 0.25

struct memory_bin {
    double sum, time_sum; /* of the readings, and of their seconds from the stretch's start */
    float peak;
    uint32_t count;
};

static bool matters(const struct leak_finder *finder, const struct memory_growth *growth)
{
    int64_t length = growth->when.end - growth->when.start;
    double gain = growth->rate * clock_seconds(length);
    bool limit_is_unknown =
        finder->kind == MEMORY_OF_JOB ? length >= LONG_GROWTH : finder->capacity == 0;

    if (length < SHORTEST_GROWTH || gain < fmax(LEAST_GROWTH, LEAST_SHARE * growth->from.amount))
        return false;
    return growth->seconds_left <= HORIZON * clock_seconds(length) ||
           (limit_is_unknown && gain >= fmax(LARGE_GROWTH, LARGE_SHARE * growth->from.amount));
}

static int64_t time_of(const struct leak_finder *finder, const struct growth_point *point)
{
    return finder->start + (int64_t)(point->seconds * (double)SECOND);
}

static struct memory_growth judge_stretch(const struct leak_finder *finder)
{
    struct growth_point points[GROWTH_POINTS_MAX] = {0};
    size_t count = 0;

    FOR_EACH(bin, finder->bins) {
        if (bin->count > 0)
            points[count++] =
                (struct growth_point){bin->time_sum / bin->count, bin->sum / bin->count, bin->peak};
    }
    struct growth found = growth_find(points, count, LEAST_GROWTH);
    if (found.rate == 0)
        return (struct memory_growth){0};

    const struct growth_point *first = &points[found.first], *last = &points[found.last];
    double capacity = finder->capacity > 0 ? finder->capacity : NAN, room = capacity - last->peak;
    struct memory_growth growth = {.when = {time_of(finder, first), found.last + 1 == count
                                                                        ? finder->series.end
                                                                        : time_of(finder, last)},
                                   .from = {.amount = first->mean},
                                   .to = {.amount = last->peak},
                                   .capacity = {.amount = capacity},
                                   .rate = found.rate,
                                   .seconds_left = (room < 0 ? 0 : room) / found.rate,
                                   .was_full = last->peak >= FULL * capacity};
    return matters(finder, &growth) ? growth : (struct memory_growth){0};
}

static bool is_worse(const struct memory_growth *a, const struct memory_growth *b)
{
    if (a->was_full != b->was_full)
        return a->was_full;
    return a->to.amount - a->from.amount > b->to.amount - b->from.amount;
}

void leak_finder_end_stretch(struct leak_finder *finder)
{
    struct memory_growth growth = judge_stretch(finder);

    growth.was_freed = true;
    if (growth.rate > 0 && !growth.was_full) {
        finder->harmless++;
        finder->harmless_peak = fmax(finder->harmless_peak, finder->peak);
    }
    if (growth.rate > 0 && is_worse(&growth, &finder->worst))
        finder->worst = growth;
    finder->bins.count = 0;
}

static void widen_bins(struct leak_finder *finder)
{
    struct memory_bin *bins = finder->bins.at;

    for (size_t i = 0; i < finder->bins.count; i++) {
        struct memory_bin left = i % 2 ? bins[i / 2] : (struct memory_bin){0}, right = bins[i];
        bins[i / 2] = (struct memory_bin){left.sum + right.sum, left.time_sum + right.time_sum,
                                          MAX(left.peak, right.peak), left.count + right.count};
    }
    finder->bins.count = (finder->bins.count + 1) / 2;
    finder->width *= 2;
}

static struct memory_bin *get_bin(struct leak_finder *finder, int64_t time)
{
    while (time - finder->start >= (int64_t)finder->bins.count * finder->width) {
        if (finder->bins.count == GROWTH_POINTS_MAX)
            widen_bins(finder);
        ARRAY_PUSH(finder->bins, (struct memory_bin){0});
    }
    return &finder->bins.at[finder->bins.count - 1];
}

static bool is_freed(const struct leak_finder *finder, double bytes)
{
    return bytes < FREED * finder->peak &&
           (finder->kind != MEMORY_OF_GPU ||
            bytes < fmax(GPU_FREED * finder->peak, LEFTOVER_MEMORY));
}

void leak_finder_take(struct leak_finder *finder, int64_t time, double bytes)
{
    if (time <= finder->series.end)
        return;
    if (finder->bins.count > 0 && is_freed(finder, bytes))
        leak_finder_end_stretch(finder);
    if (finder->bins.count == 0) {
        finder->start = time;
        finder->width = SECOND;
        finder->peak = 0;
    }
    finder->series = (struct interval){finder->series.end ? finder->series.start : time, time};
    finder->latest = bytes;
    finder->peak = MAX(finder->peak, bytes);

    struct memory_bin *bin = get_bin(finder, time);
    *bin =
        (struct memory_bin){bin->sum + bytes, bin->time_sum + clock_seconds(time - finder->start),
                            MAX(bin->peak, (float)bytes), bin->count + 1};
}

/* Memory that grows and is freed again and again, never nearly full, is the program's own cycle. */
struct memory_growth leak_finder_find(const struct leak_finder *finder, bool only_current)
{
    struct memory_growth current = judge_stretch(finder), none = {0};
    const struct memory_growth *past = &finder->worst;
    int64_t length = past->when.end - past->when.start;
    bool was_long = length >= MIN(LONG_GROWTH, (finder->series.end - finder->series.start) / 4);

    if (current.rate > 0 && finder->peak > (1 + LEAST_SHARE) * finder->harmless_peak)
        return current;
    if (only_current)
        return none;
    return past->was_full || (was_long && finder->harmless == 1 && current.rate == 0) ? *past
                                                                                      : none;
}

void leak_finder_free(struct leak_finder *finder)
{
    free(finder->bins.at);
}
