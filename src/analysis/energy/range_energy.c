#include "analysis/energy/range_energy.h"

#include <math.h>

#include "analysis/stats/sums.h"
#include "base/clock.h"

#define LONGEST_PAUSE (500 * MILLISECOND)
#define LONGEST_INTERRUPTION 0.005 /* seconds of other work */
#define MOST_FOREIGN_WORK 0.2
#define LEAST_WORK 0.1 /* of a stretch's length */

enum { MUCH_LONGER = 4, FEWEST_READINGS = 3 };

/* A stretch of time in which one range's operations follow each other closely. */
struct stretch {
    struct interval span;
    double work_before, work_after; /* the GPU's busy seconds, by the stretch's start and end */
    double seconds[UNKNOWNS_MAX];
};

struct range_state {
    const struct attributed_operation *last;
    struct stretch stretch;
    float fitted[UNKNOWNS_MAX]; /* the seconds on whose fitted power its energy depends */
    double variance;            /* of what was measured */
};

static size_t readings_before(const struct time_attribution *times, int64_t time)
{
    size_t low = 0, high = times->readings.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (times->readings.at[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The readings' mean, less the fit's, turns the fit's energy into the measured one. The fit still
 * bridges the edges, and the time that the sensor does not see. */
static bool measure(const struct power_fit *fit, struct range_state *range, double own,
                    struct row_energy *energy)
{
    const struct stretch *stretch = &range->stretch;
    const struct sensor_model *sensor = &fit->sensor;
    int64_t length = stretch->span.end - stretch->span.start;
    double seconds = clock_seconds(length), work = stretch->work_after - stretch->work_before;

    if (length < MUCH_LONGER * sensor->window || own < (1 - MOST_FOREIGN_WORK) * work ||
        own < LEAST_WORK * seconds)
        return false;
    size_t first = readings_before(fit->times, stretch->span.start + sensor->lag + sensor->window),
           end = readings_before(fit->times, stretch->span.end + sensor->lag);
    if (end < first + FEWEST_READINGS)
        return false;

    double count = (double)(end - first),
           off = (fit->residual_sums[end].sum - fit->residual_sums[first].sum) / count;
    double scatter =
        (fit->residual_sums[end].squares - fit->residual_sums[first].squares) / count - off * off;
    energy->joules += off * seconds * own / work;
    energy->measured_seconds += own;
    range->fitted[LOAD_IDLE] -= (float)fmax(seconds - work, 0);
    range->variance += fmax(scatter, 0) / (count - 1) * seconds * seconds +
                       pow(fit->spread * (work - own), 2) +
                       pow(off * clock_seconds(sensor->window + sensor->period), 2);
    return true;
}

static void end_stretch(const struct power_fit *fit, struct range_state *range,
                        struct row_energy *energy)
{
    double own = 0;

    for (size_t load = 0; load < fit->times->loads; load++) {
        own += load == LOAD_OVERLAP ? 0 : range->stretch.seconds[load];
        energy->joules += range->stretch.seconds[load] * fit->watts[load];
    }
    energy->seconds += own;
    bool measured = own > 0 && measure(fit, range, own, energy);
    for (size_t load = 0; !measured && load < fit->times->loads; load++)
        range->fitted[load] += (float)range->stretch.seconds[load];
    range->stretch = (struct stretch){0};
}

static void add_operation(const struct power_fit *fit, struct range_state *range,
                          struct row_energy *energy, const struct attributed_operation *each,
                          double work_before)
{
    struct stretch *stretch = &range->stretch;

    if (range->last == each)
        return; /* The range is inside another of its name. */
    range->last = each;
    add_saturating(&energy->time, each->operation.end - each->operation.start);
    if (stretch->span.end && (each->operation.start - stretch->span.end > LONGEST_PAUSE ||
                              work_before - stretch->work_after > LONGEST_INTERRUPTION))
        end_stretch(fit, range, energy);
    if (!stretch->span.end) {
        stretch->span.start = each->operation.start;
        stretch->work_before = work_before;
    }
    stretch->span.end = MAX(stretch->span.end, each->operation.end);
    stretch->work_after = work_before + each->seconds;
    stretch->seconds[each->load] += each->seconds;
    stretch->seconds[LOAD_OVERLAP] += each->overlapped;
}

static void finish_range(const struct power_fit *fit, struct range_state *range,
                         struct row_energy *energy)
{
    double fitted[UNKNOWNS_MAX];

    end_stretch(fit, range, energy);
    for (size_t load = 0; load < UNKNOWNS_MAX; load++)
        fitted[load] = range->fitted[load];
    energy->error += 2 * sqrt(power_fit_variance(fit, fitted) + range->variance);
    free(range);
}

static void add_to_range(const struct power_fit *fit, struct range_state **range,
                         struct row_energy *energy, const struct attributed_operation *each,
                         double work_before)
{
    *range = *range ? *range : memory_new(sizeof **range);
    add_operation(fit, *range, energy, each, work_before);
}

void range_energy_add(const struct power_fit *fit, const struct named_range_node *nodes,
                      struct row_energy *by_name, size_t names)
{
    struct range_state **ranges = memory_new(names * sizeof(struct range_state *));
    double work = 0;

    FOR_EACH(each, fit->times->operations) {
        for (const struct named_range_node *node = &nodes[each->operation.ranges]; node != nodes;
             node = &nodes[node->parent]) {
            add_to_range(fit, &ranges[node->name], &by_name[node->name], each, work);
            add_to_range(fit, &ranges[node->folded], &by_name[node->folded], each, work);
        }
        work += each->seconds;
    }
    for (size_t name = 0; name < names; name++) {
        if (ranges[name])
            finish_range(fit, ranges[name], &by_name[name]);
    }
    free((void *)ranges);
}
