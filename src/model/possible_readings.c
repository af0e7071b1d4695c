#include "model/possible_readings.h"

#include "base/clock.h"

/* Power passes its limit for moments, but not by this much. */
#define OVERSHOOT_FACTOR 2
#define OVERSHOOT_WATTS 50
#define LOWEST_LIMIT_WATTS 15 /* Below this, it is a driver's way of giving none. */
/* The metric table's most is for one GPU or socket. A module or a node holds many. */
#define PARTS_OF_A_NODE 20
/* A counter moves in steps, so a short wait may hold this much more time's energy. */
#define COUNTER_STEP (100 * MILLISECOND)

struct range {
    int64_t least, most;
};

struct reading_bounds bounds_new(const struct device *device)
{
    bool is_whole = device->kind == DEVICE_MODULE || device->kind == DEVICE_NODE;

    return (struct reading_bounds){.most_power = metric_table[METRIC_POWER].most *
                                                 (is_whole ? PARTS_OF_A_NODE : 1),
                                   .counter = UNKNOWN};
}

static int64_t most_power(const struct reading_bounds *bounds)
{
    int64_t overshoot =
        OVERSHOOT_FACTOR * bounds->power_limit + metric_store(METRIC_POWER, OVERSHOOT_WATTS);

    return bounds->power_limit >= metric_store(METRIC_POWER, LOWEST_LIMIT_WATTS)
               ? MIN(overshoot, bounds->most_power)
               : bounds->most_power;
}

static struct range range_of(const struct reading_bounds *bounds, enum metric metric)
{
    struct range range = {metric_table[metric].least, metric_table[metric].most};

    if (metric == METRIC_POWER)
        range.most = most_power(bounds);
    else if (metric == METRIC_POWER_LIMIT)
        range.most = bounds->most_power;
    else if (metric == METRIC_MEM_USED && bounds->memory_size)
        range.most = bounds->memory_size + bounds->memory_size / 50; /* Either may be rounded. */
    return range;
}

static bool is_within(struct range range, int64_t value)
{
    return value == UNKNOWN || (value >= range.least && value <= range.most);
}

void bounds_learn(struct reading_bounds *bounds, enum metric metric, int64_t value)
{
    int64_t *highest = metric == METRIC_POWER_LIMIT ? &bounds->power_limit
                       : metric == METRIC_MEM_TOTAL ? &bounds->memory_size
                                                    : NULL;

    if (highest && value > *highest && is_within(range_of(bounds, metric), value))
        *highest = value;
}

/* A fall is a reset, which is possible. */
static bool counter_can_reach(const struct reading_bounds *bounds, int64_t time, int64_t value)
{
    return bounds->counter == UNKNOWN ||
           metric_in_units(METRIC_ENERGY, (double)(value - bounds->counter)) <=
               metric_in_units(METRIC_POWER, (double)most_power(bounds)) *
                   clock_seconds(MAX(time - bounds->counter_time, 0) + COUNTER_STEP);
}

bool bounds_admit(struct reading_bounds *bounds, enum metric metric, int64_t time, int64_t value)
{
    bool possible = is_within(range_of(bounds, metric), value);

    if (metric != METRIC_ENERGY || value == UNKNOWN)
        return possible;
    possible = possible && counter_can_reach(bounds, time, value);
    bounds->counter_faults = possible ? 0 : bounds->counter_faults + 1;
    if (possible && value != bounds->counter) {
        bounds->counter = value;
        bounds->counter_time = time;
    }
    return possible;
}

bool bounds_plainly_admit(const struct reading_bounds *bounds, const struct samples *samples)
{
    const size_t width = samples->width, cells = samples->rows * width;

    for (size_t column = 0; column < width; column++) {
        enum metric metric = samples->metric[column];
        struct range range = range_of(bounds, metric);
        /* These would change the bounds. */
        if (metric == METRIC_ENERGY)
            range = (struct range){0, -1};
        else if (metric == METRIC_POWER_LIMIT || metric == METRIC_MEM_TOTAL)
            range.most = metric == METRIC_POWER_LIMIT ? bounds->power_limit : bounds->memory_size;
        for (size_t cell = column; cell < cells; cell += width) {
            if (!is_within(range, samples->value[cell]))
                return false;
        }
    }
    return true;
}
