#include "analysis/wall_energy/power_curve.h"

#include <math.h>

enum { NARROWEST_SHIFT = 20, BINS_MAX = 1 << 19 };

struct amounts {
    double joules, seconds;
};

struct power_curve {
    int64_t start, end;
    int shift;               /* a time's bin is (time - start) >> shift */
    struct amounts *before;  /* each bin. While the curve is built, what is added within the bin. */
    struct amounts *changes; /* then, how the rates change at each bin's start */
};

/* One GPU's readings, as they are added to the curve. */
struct walk {
    struct power_curve *curve; /* NULL while they are only summed */
    struct amounts weights, sum;
    int64_t now;
};

static size_t bin_of(const struct power_curve *curve, int64_t time)
{
    return (size_t)((time - curve->start) >> curve->shift);
}

/* Adds amounts that accrue each second from `time` on. */
static void add_rates(struct power_curve *curve, int64_t time, struct amounts rates)
{
    time = MIN(MAX(time, curve->start), curve->end);
    size_t bin = bin_of(curve, time);
    double rest = clock_seconds(((int64_t)(bin + 1) << curve->shift) - (time - curve->start));

    curve->before[bin].joules += rates.joules * rest;
    curve->before[bin].seconds += rates.seconds * rest;
    curve->changes[bin + 1].joules += rates.joules;
    curve->changes[bin + 1].seconds += rates.seconds;
}

static void advance(void *context, int64_t until, double watts)
{
    struct walk *walk = context;
    struct amounts rates = {watts * walk->weights.joules, walk->weights.seconds};

    if (until <= walk->now)
        return;
    if (watts >= 0 && walk->curve) {
        add_rates(walk->curve, walk->now, rates);
        add_rates(walk->curve, until, (struct amounts){-rates.joules, -rates.seconds});
    } else if (watts >= 0) {
        walk->sum.joules += watts * clock_seconds(until - walk->now);
        walk->sum.seconds += clock_seconds(until - walk->now);
    }
    walk->now = until;
}

/* The readings are scaled to the GPU's own mean power, which may come from its energy counter. */
static void add_gpu(struct power_curve *curve, const struct result *result, struct power_log *log,
                    const struct device_result *gpu, size_t gpus)
{
    struct walk walk = {0};

    power_log_walk(log, result, gpu, advance, &walk);
    double scale = gpu->energy.joules / clock_seconds(gpu->energy.covered) /
                   (walk.sum.joules / walk.sum.seconds);
    walk = (struct walk){curve, .weights = {isfinite(scale) ? scale : 1, 1 / (double)gpus}};
    power_log_walk(log, result, gpu, advance, &walk);
}

static void accumulate(struct power_curve *curve, size_t bins)
{
    double width = clock_seconds(INT64_C(1) << curve->shift);
    struct amounts rates = {0}, sum = {0};

    for (size_t bin = 0; bin < bins; bin++) {
        struct amounts within = curve->before[bin];
        curve->before[bin] = sum;
        rates.joules += curve->changes[bin].joules;
        rates.seconds += curve->changes[bin].seconds;
        sum.joules += within.joules + rates.joules * width;
        sum.seconds += within.seconds + rates.seconds * width;
    }
    free(curve->changes);
}

struct power_curve *power_curve_new(const struct result *result, struct power_log *log)
{
    size_t gpus = 0;

    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job &&
            (isnan((*gpu)->energy.joules) || power_log_count(log, (*gpu)->device.id) == 0))
            return NULL;
        gpus += (*gpu)->in_job;
    }
    if (gpus == 0)
        return NULL;
    struct power_curve *curve = memory_new(sizeof *curve);
    *curve = (struct power_curve){result->telemetry.start, result->telemetry.end,
                                  .shift = NARROWEST_SHIFT};
    while (bin_of(curve, curve->end) >= BINS_MAX)
        curve->shift++;
    size_t bins = bin_of(curve, curve->end) + 2;
    curve->before = memory_new(bins * sizeof *curve->before);
    curve->changes = memory_new(bins * sizeof *curve->changes);
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job)
            add_gpu(curve, result, log, *gpu, gpus);
    }
    accumulate(curve, bins);
    return curve;
}

static struct amounts amounts_until(const struct power_curve *curve, int64_t time)
{
    time = MIN(MAX(time, curve->start), curve->end);
    const struct amounts *bin = &curve->before[bin_of(curve, time)];
    int64_t width = INT64_C(1) << curve->shift;
    double part = (double)((time - curve->start) & (width - 1)) / (double)width;

    return (struct amounts){bin[0].joules + part * (bin[1].joules - bin[0].joules),
                            bin[0].seconds + part * (bin[1].seconds - bin[0].seconds)};
}

void power_curve_add(const struct power_curve *curve, struct interval span, struct draw *draw)
{
    struct amounts from = amounts_until(curve, span.start), to = amounts_until(curve, span.end);

    draw->joules += to.joules - from.joules;
    draw->known_seconds += to.seconds - from.seconds;
    draw->seconds += clock_seconds(span.end - span.start);
}

double draw_joules(struct draw draw)
{
    return draw.seconds > 0 && draw.known_seconds >= POWER_KNOWN_SHARE * draw.seconds
               ? fmax(draw.joules, 0) * draw.seconds / draw.known_seconds
               : NAN;
}

void power_curve_free(struct power_curve *curve)
{
    if (curve)
        free(curve->before);
    free(curve);
}
