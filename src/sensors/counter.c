#include "sensors/counter.h"

#include <math.h>

#include "sensors/sysfs.h"

/* A fall is a wrap only if the power that it implies is possible. Otherwise it was a reset. */
#define MOST_WATTS 5000.0
#define SHORTEST_SPAN (5 * MILLISECOND)

bool counter_read(struct counter *counter, struct reading *out)
{
    double count = counter->fd < 0 ? NAN : sysfs_number(counter->fd);
    int64_t now = clock_now();
    if (isnan(count))
        return false;

    double seconds = clock_seconds(now - counter->changed);
    double step = count - counter->last;
    if (step < 0 && (step + counter->range) * 1e-6 < MOST_WATTS * seconds) {
        counter->carried += counter->range;
        step += counter->range;
    }
    reading_put(out, METRIC_ENERGY, (counter->carried + count) * 1e-6);

    /* A counter that stands still has not been updated. That is not 0 W. */
    if (step > 0 && counter->changed && now - counter->changed >= SHORTEST_SPAN)
        reading_put(out, METRIC_POWER, step * 1e-6 / seconds);
    bool moved = step != 0 && counter->changed;
    if (moved || !counter->changed) {
        counter->last = count;
        counter->changed = now;
    }
    return moved && metric_set_has(out->known, METRIC_ENERGY);
}

static bool read_counter(void *state, struct reading *out)
{
    counter_read(state, out);
    return true;
}

void counter_add(struct registry *registry, int device, int fd, double range, int64_t period)
{
    struct counter *counter = memory_new(sizeof *counter);
    struct reader reader = {"Reading an energy counter", read_counter,
                            METRIC_SET(METRIC_ENERGY, METRIC_POWER), .cost = 100 * MICROSECOND,
                            .period = period};

    *counter = (struct counter){.fd = fd, .range = range};
    registry->add_readers(registry, device, counter, &reader, 1);
}
