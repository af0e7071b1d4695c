#include "analysis/trends/growth.h"

#include <math.h>

#include "base/memory.h"

/* The rise from each part of the growth to the next, as a share of the mean rise. */
#define LEAST_RISE 0.3
#define MOST_RISE 2.0

#define LEAST_GROWTH_IN_SCATTERS 4.0 /* standard deviations about the line */
#define LEAST_LATE_RATE 0.7          /* in the second half, as a share of that in the first */
#define NEW_HIGH 0.01                /* of the whole growth, above the last high */

enum { PARTS = 5, FEWEST_POINTS = 2 * PARTS, STARTS_TRIED = 32 };

static double median_of(const struct growth_point *points, size_t count)
{
    double sorted[GROWTH_POINTS_MAX] = {0};

    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && sorted[at - 1] > points[i].mean; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = points[i].mean;
    }
    return sorted[count / 2];
}

/* By least squares. */
static double rate_of(const struct growth_point *points, size_t count)
{
    double middle = 0, covariance = 0, variance = 0;

    for (size_t i = 0; i < count; i++)
        middle += points[i].seconds / (double)count;
    for (size_t i = 0; i < count; i++) {
        covariance += (points[i].seconds - middle) * (points[i].mean - points[0].mean);
        variance += (points[i].seconds - middle) * (points[i].seconds - middle);
    }
    return variance > 0 ? covariance / variance : 0;
}

/* Whether the line explains far more than it leaves unexplained. */
static bool outgrows_scatter(const struct growth_point *points, size_t count)
{
    double rate = rate_of(points, count), sum = 0, squares = 0;

    for (size_t i = 0; i < count; i++) {
        double residual =
            points[i].mean - points[0].mean - rate * (points[i].seconds - points[0].seconds);
        sum += residual;
        squares += residual * residual;
    }
    double scatter = sqrt(fmax(squares - sum * sum / (double)count, 0) / (double)count);
    return rate * (points[count - 1].seconds - points[0].seconds) >
           LEAST_GROWTH_IN_SCATTERS * scatter;
}

/* A step moves only one median, so this takes four steps or more. */
static bool rises_in_every_part(const struct growth_point *points, size_t count)
{
    double levels[PARTS];

    for (size_t part = 0; part < PARTS; part++) {
        size_t from = part * count / PARTS, to = (part + 1) * count / PARTS;
        levels[part] = median_of(points + from, to - from);
    }
    double rise = (levels[PARTS - 1] - levels[0]) / (PARTS - 1);
    for (size_t part = 1; part < PARTS; part++) {
        double step = levels[part] - levels[part - 1];
        if (step <= LEAST_RISE * rise || step > MOST_RISE * rise)
            return false;
    }
    return true;
}

/* Growth in steps is still going on if the last step was not unusually long ago. */
static bool has_levelled_off(const struct growth_point *points, size_t count)
{
    double margin = NEW_HIGH * (points[count - 1].mean - points[0].mean);
    size_t high = 0, longest_wait = 2;

    for (size_t i = 1; i < count; i++) {
        if (points[i].mean <= points[high].mean + margin)
            continue;
        longest_wait = high > 0 ? MAX(longest_wait, i - high) : longest_wait;
        high = i;
    }
    return count - 1 - high > 2 * longest_wait;
}

static bool slows_down(const struct growth_point *points, size_t count)
{
    return rate_of(points + count / 2, count - count / 2) <
           LEAST_LATE_RATE * rate_of(points, count / 2);
}

/* Any curve is nearly straight near its end. So growth that follows a quicker rise must have lasted
 * twice as long as that. */
static bool is_end_of_warm_up(const struct growth_point *points, size_t first, size_t count)
{
    size_t length = count - first, rise_start = first;
    double growth = points[count - 1].mean - points[first].mean, lowest = points[first].mean;
    double before = points[first].mean - points[first - MIN(first, length / 2)].mean;

    for (size_t i = 0; i < first; i++)
        lowest = fmin(lowest, points[i].mean);
    while (points[rise_start].mean > lowest + (points[first].mean - lowest) / 10)
        rise_start--;
    return before > growth / 4 && length < 2 * (first - rise_start);
}

/* The last tooth of a sawtooth stays below the others. */
static bool stays_below_earlier_peak(const struct growth_point *points, size_t first, size_t count)
{
    double earlier = 0, growth = points[count - 1].mean - points[first].mean;

    for (size_t i = 0; i < first; i++)
        earlier = fmax(earlier, points[i].peak);
    return count - first < 2 * first && points[count - 1].peak < earlier + growth / 4;
}

/* Memory is freed in stages as a program ends, so the last few points may fall. */
static size_t count_before_teardown(const struct growth_point *points, size_t count)
{
    size_t highest = count - 1;

    for (size_t i = count - 1 - count / 16 - 1; i < count; i++)
        highest = points[i].mean >= points[highest].mean ? i : highest;
    return highest + 1;
}

/* Past the jump at a program's start, and past a level stretch before the growth. */
static size_t skip_lead_in(const struct growth_point *points, size_t first, size_t count)
{
    size_t limit = first + (count - first) / PARTS;
    double rise = points[count - 1].mean - points[limit].mean;

    while (first < limit && points[limit].mean - points[first].mean > rise)
        first++;
    double level = points[first].mean + NEW_HIGH * rise;
    while (first < limit && points[first + 1].mean <= level)
        first++;
    return first;
}

struct growth growth_find(const struct growth_point *points, size_t count, double least)
{
    if (count < FEWEST_POINTS)
        return (struct growth){0};
    count = count_before_teardown(points, count);
    for (size_t start = 0; start + FEWEST_POINTS <= count; start += count / STARTS_TRIED + 1) {
        if (points[count - 1].mean - points[start].mean < least ||
            !rises_in_every_part(points + start, count - start))
            continue;
        size_t first = skip_lead_in(points, start, count), length = count - first;
        if (outgrows_scatter(points + first, length) && !has_levelled_off(points + first, length) &&
            !slows_down(points + first, length) && !is_end_of_warm_up(points, first, count) &&
            !stays_below_earlier_peak(points, first, count))
            return (struct growth){first, count - 1, rate_of(points + first, length)};
    }
    return (struct growth){0};
}
