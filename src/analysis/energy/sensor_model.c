#include "analysis/energy/sensor_model.h"

#include <math.h>

#include "base/clock.h"

enum { READINGS_TRIED = 600, MOMENTS_MAX = 8, REFINEMENTS = 5, FEWEST_MIXED = 12 };

#define LEAST_LAG (-10 * MILLISECOND)
#define MOST_LAG (60 * MILLISECOND)

/* A sensor's impulse response as a step function: each step's edges, in windows, and its weight. */
static const struct window_part {
    double from, to, weight;
} flat[] = {{0, 1, 1}}, decaying[] = {{0, 0.15, 0.1393},  {0.15, 0.35, 0.1560}, {0.35, 0.6, 0.1559},
                                      {0.6, 0.9, 0.1422}, {0.9, 1.3, 0.1341},   {1.3, 1.8, 0.1072},
                                      {1.8, 2.5, 0.0832}, {2.5, 3.5, 0.0519},   {3.5, 5.5, 0.0302}};

static double part_at(const struct sensor_model *sensor, struct curve *curve, int64_t moment)
{
    const struct window_part *weights = sensor->exponential ? decaying : flat;
    double part = 0, later = curve_at(curve, moment), window = (double)sensor->window;

    for (size_t i = 0; i < (sensor->exponential ? LENGTH(decaying) : LENGTH(flat)); i++) {
        double earlier = curve_at(curve, moment - (int64_t)(weights[i].to * window));
        part += weights[i].weight * (later - earlier) / (weights[i].to - weights[i].from);
        later = earlier;
    }
    return part / clock_seconds(sensor->window);
}

/* The sensor took the reading at some moment since the last poll. The mean over those moments
 * leaves the fit unbiased, where their middle would not. Time of which nothing is known has the
 * usual mix. */
void sensor_model_apply(const struct sensor_model *sensor, struct time_attribution *times,
                        const struct power_reading *reading, double *parts)
{
    int64_t uncertainty = MIN(reading->wait_us * MICROSECOND, sensor->period);
    int64_t moments =
        MIN(1 + (sensor->exponential ? 2 : 6) * uncertainty / sensor->window, MOMENTS_MAX);
    double unknown = 1;

    for (size_t load = 0; load < times->loads; load++) {
        parts[load] = 0;
        for (int64_t i = 0; i < moments; i++)
            parts[load] +=
                part_at(sensor, &times->curves[load],
                        reading->time - sensor->lag - uncertainty * (2 * i + 1) / (2 * moments)) /
                (double)moments;
        unknown -= load == LOAD_OVERLAP ? 0 : parts[load];
    }
    for (size_t load = 0; unknown > 1e-6 && load < times->loads; load++)
        parts[load] += unknown * times->seconds[load] / times->all_seconds;
}

struct trial {
    struct sensor_model sensor;
    double misfit;
    int mixed; /* readings that several loads contributed to; only those tell models apart */
};

static struct trial try(struct time_attribution *times, struct sensor_model sensor)
{
    struct regression regression = {.size = times->loads};
    double parts[UNKNOWNS_MAX];
    int mixed = 0;

    for (size_t i = 0; i < times->readings.count; i += 1 + times->readings.count / READINGS_TRIED) {
        sensor_model_apply(&sensor, times, &times->readings.at[i], parts);
        regression_add(&regression, parts, times->readings.at[i].watts);
        for (size_t load = 0; load < times->loads; load++) {
            if (load != LOAD_RESTING && parts[load] > 0.05 && parts[load] < 0.95) {
                mixed++;
                break;
            }
        }
    }
    for (size_t load = 0; load < times->loads; load++)
        regression_add_prior(&regression, load,
                             load == LOAD_OVERLAP ? 0 : times->readings.at[0].watts, 1e-4);
    return (struct trial){sensor, regression_solve(&regression, parts) + 1e-6 * regression.yy,
                          mixed};
}

static bool improve(struct trial *best, struct trial other)
{
    bool better = other.misfit < 0.999 * best->misfit;

    *best = better ? other : *best;
    return better;
}

/* A window grows about its middle, since the data knows that better than it knows either end. */
static struct sensor_model nudged(struct sensor_model sensor, int direction, double size)
{
    double window = (double)sensor.window, change = (direction % 2 ? size : -size) * window;

    if (direction < 2) {
        sensor.lag += (int64_t)(change / window * fmin(window, 25e6));
    } else {
        sensor.window = (int64_t)fmin(fmax(window + change, 5e6), 1.2e9);
        sensor.lag -= direction < 4 ? 0 : (int64_t)(change / 2);
    }
    sensor.lag = MIN(MAX(sensor.lag, LEAST_LAG), MOST_LAG);
    return sensor;
}

static struct trial refine(struct time_attribution *times, struct trial best)
{
    for (int level = 0, moves = 0; level < REFINEMENTS; moves++) {
        bool moved = false;
        for (int direction = 0; direction < 6; direction++)
            moved |=
                improve(&best, try(times, nudged(best.sensor, direction, ldexp(0.25, -level))));
        level += !moved || moves > 3 * REFINEMENTS;
    }
    return best;
}

/* The longest windows come first and win ties: if readings are flat, it is safer to think the
 * sensor blind than the kernels alike. */
static struct trial search(struct time_attribution *times, struct sensor_model sensor,
                           double *worst)
{
    static const int milliseconds[] = {1000, 500, 250, 100, 50, 25, 10};
    struct trial best = {sensor, INFINITY, 0};

    for (size_t i = 0; i < LENGTH(milliseconds) - (sensor.exponential ? 2 : 0); i++) {
        sensor.window = milliseconds[i] * MILLISECOND;
        for (sensor.lag = 0; sensor.lag <= 40 * MILLISECOND;
             sensor.lag += MAX(sensor.window / 4, 5 * MILLISECOND)) {
            struct trial trial = try(times, sensor);
            improve(&best, trial);
            *worst = fmax(*worst, trial.misfit);
        }
    }
    return best;
}

struct sensor_model sensor_model_find(struct time_attribution *times, int64_t period)
{
    struct sensor_model usual = {.period = period == UNKNOWN ? 100 * MILLISECOND : period};
    struct sensor_model quick = {.period = 20 * MILLISECOND}, decay = usual;
    double worst = 0;
    struct trial best = search(times, usual, &worst);

    if (period == UNKNOWN)
        improve(&best, search(times, quick, &worst));
    best = refine(times, best);
    decay.exponential = true;
    struct trial decayed = search(times, decay, &worst);
    decayed = decayed.misfit < 10 * best.misfit ? refine(times, decayed) : decayed;
    /* Real power decays a little too, so an exponential model must fit clearly better to be chosen.
     */
    best = decayed.misfit < 0.7 * best.misfit ? decayed : best;
    best.sensor.clear = best.misfit < worst / 4 && best.mixed >= FEWEST_MIXED;
    return best.sensor;
}
