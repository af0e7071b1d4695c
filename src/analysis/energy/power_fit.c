#include "analysis/energy/power_fit.h"

#include <math.h>

#include "base/clock.h"

/* Some of a real sensor's error does not average away, so more readings count as only this many. */
#define READINGS_BELIEVED 200.0
#define SPREAD 0.3 /* of the mean power */
#define SAME_PROPORTION 0.998

struct range_of_watts {
    double least, mean, most;
};

static struct range_of_watts survey(const struct time_attribution *times)
{
    struct range_of_watts watts = {INFINITY, 0, 1};

    FOR_EACH(reading, times->readings) {
        watts.least = fmin(watts.least, fmax(reading->watts, 1));
        watts.mean += reading->watts / (double)times->readings.count;
        watts.most = fmax(watts.most, reading->watts);
    }
    return watts;
}

/* The priors: a kernel may draw about anything, and idleness somewhat less than the lowest reading.
 */
static struct regression with_priors(struct regression regression, struct range_of_watts watts,
                                     double variance)
{
    regression_add_prior(&regression, LOAD_IDLE, 0.6 * watts.least,
                         variance / pow(0.4 * watts.least, 2));
    for (size_t load = LOAD_RESTING; load < regression.size; load++)
        regression_add_prior(&regression, load, load == LOAD_OVERLAP ? 0 : watts.mean,
                             variance / pow(watts.most / 2, 2));
    return regression;
}

/* Returns the residuals' lag-1 autocorrelation, for an AR(1) correction of the variance. */
static double find_residuals(struct power_fit *fit, struct time_attribution *times)
{
    double parts[UNKNOWNS_MAX], last = 0, products = 0;
    struct residuals *sums = fit->residual_sums;

    FOR_EACH(reading, times->readings) {
        double residual = reading->watts;
        sensor_model_apply(&fit->sensor, times, reading, parts);
        for (size_t load = 0; load < times->loads; load++)
            residual -= parts[load] * fit->watts[load];
        sums[1] = (struct residuals){sums->sum + residual, sums->squares + residual * residual};
        sums++;
        products += residual * last;
        last = residual;
    }
    return fmin(fmax(products / fmax(sums->squares, 1e-30), 0), 0.95);
}

static void solve(struct power_fit *fit, struct time_attribution *times,
                  struct range_of_watts watts)
{
    struct regression seen = {.size = times->loads};
    double parts[UNKNOWNS_MAX], count = (double)times->readings.count;

    FOR_EACH(reading, times->readings) {
        sensor_model_apply(&fit->sensor, times, reading, parts);
        regression_add(&seen, parts, reading->watts);
    }
    struct regression regularized = with_priors(seen, watts, pow(0.001 * watts.most, 2));
    double squares = regression_solve(&regularized, fit->watts);

    /* A few readings fit too well, so one more is counted that is 10% off. */
    double variance =
        (squares + pow(0.1 * watts.most, 2)) / (fmax(count - (double)seen.size, 0) + 1);
    regularized = with_priors(seen, watts, variance);
    regression_solve(&regularized, fit->watts);
    double autocorrelation = find_residuals(fit, times);
    variance *= fmax((1 + autocorrelation) / (1 - autocorrelation), count / READINGS_BELIEVED);
    regularized = with_priors(seen, watts, variance);
    regression_covariance(&regularized, variance, &fit->covariance);
}

static void join(size_t *firsts, size_t count, size_t a, size_t b)
{
    size_t kept = MIN(firsts[a], firsts[b]), dropped = MAX(firsts[a], firsts[b]);

    for (size_t load = 0; load < count; load++)
        firsts[load] = firsts[load] == dropped ? kept : firsts[load];
}

/* Loads that keep one proportion from second to second differ only within their cycle, where a lag
 * that is wrong by half of it fits as well and swaps them. A small companion does not take a
 * kernel's own figure away. */
static void find_mixes(struct power_fit *fit, struct time_attribution *times)
{
    const struct sensor_model blur = {.window = 400 * MILLISECOND, .period = 470 * MILLISECOND};
    struct regression seen = {.size = times->loads};
    double parts[UNKNOWNS_MAX];

    for (size_t i = 0; i < times->readings.count; i += 1 + times->readings.count / 2000) {
        sensor_model_apply(
            &blur, times,
            &(struct power_reading){.time = times->readings.at[i].time, .wait_us = 1000000}, parts);
        regression_add(&seen, parts, 0);
    }
    for (size_t a = 0; a < times->loads; a++) {
        fit->mix[a] = fit->group[a] = a;
        for (size_t b = 0; b < a; b++) {
            double ratio = times->seconds[a] / times->seconds[b];
            if (a == LOAD_OVERLAP || b == LOAD_OVERLAP ||
                !(seen.xx.at[a][b] > SAME_PROPORTION * sqrt(seen.xx.at[a][a] * seen.xx.at[b][b])))
                continue;
            join(fit->mix, a + 1, a, b);
            if (b >= LOAD_SMALL && ratio > 0.02 && ratio < 50)
                join(fit->group, a + 1, a, b);
        }
    }
}

/* The seconds by which these differ from a fair sample of one mix. */
static double unevenness(const struct power_fit *fit, const double *seconds, size_t mix)
{
    const double *all = fit->times->seconds;
    double taken = 0, total = 0, off = 0;

    for (size_t load = mix; load < fit->times->loads; load++) {
        taken += fit->mix[load] == mix ? seconds[load] : 0;
        total += fit->mix[load] == mix ? all[load] : 0;
    }
    for (size_t load = mix; taken != 0 && load < fit->times->loads; load++)
        off += fit->mix[load] == mix ? fabs(seconds[load] - taken / total * all[load]) / 2 : 0;
    return off;
}

double power_fit_variance(const struct power_fit *fit, const double *seconds)
{
    double small = seconds[LOAD_SMALL];
    double variance =
        small > 0 ? pow(fit->spread * small * (1 - small / fit->times->seconds[LOAD_SMALL]), 2) : 0;

    for (size_t a = 0; a < fit->times->loads; a++) {
        for (size_t b = 0; seconds[a] != 0 && b < fit->times->loads; b++)
            variance += seconds[a] * fit->covariance.at[a][b] * seconds[b];
        if (fit->mix[a] == a)
            variance += pow(fit->spread * unevenness(fit, seconds, a), 2);
    }
    return fmax(variance, 0);
}

struct fitted_power {
    double joules, error;
};

static struct fitted_power estimate_groups(const struct power_fit *fit, size_t a, size_t b)
{
    double seconds[UNKNOWNS_MAX] = {0}, joules = 0;

    for (size_t load = LOAD_SMALL; load < fit->times->loads; load++) {
        if (fit->group[load] != a && fit->group[load] != b)
            continue;
        seconds[load] = fit->times->seconds[load];
        seconds[LOAD_OVERLAP] += fit->times->overlapped[load];
        joules += seconds[load] * fit->watts[load];
    }
    joules += seconds[LOAD_OVERLAP] * fit->watts[LOAD_OVERLAP];
    return (struct fitted_power){joules, 2 * sqrt(power_fit_variance(fit, seconds))};
}

double power_fit_group_variance(const struct power_fit *fit, size_t group)
{
    return pow(estimate_groups(fit, group, group).error / 2, 2);
}

/* Of the groups that are too uncertain, joins the two whose errors cancel best, if any do. */
static bool join_uncertain_groups(struct power_fit *fit)
{
    double errors[UNKNOWNS_MAX] = {0}, best = 0.95;
    size_t first = 0, second = 0;

    for (size_t a = LOAD_SMALL; a < fit->times->loads; a++) {
        struct fitted_power own = estimate_groups(fit, a, a);
        errors[a] = own.error > FIT_LARGEST_ERROR * own.joules ? own.error : 0;
        for (size_t b = LOAD_SMALL; errors[a] > 0 && b < a; b++) {
            double left =
                errors[b] > 0 ? estimate_groups(fit, a, b).error / hypot(errors[a], errors[b]) : 1;
            if (left < best)
                best = left, first = a, second = b;
        }
    }
    join(fit->group, fit->times->loads, first, second);
    return first != second;
}

void power_fit_make(struct power_fit *fit, struct time_attribution *times,
                    struct sensor_model sensor)
{
    struct range_of_watts watts = survey(times);

    *fit = (struct power_fit){.times = times, .sensor = sensor, .spread = SPREAD * watts.mean};
    fit->residual_sums = memory_new((times->readings.count + 1) * sizeof *fit->residual_sums);
    solve(fit, times, watts);
    find_mixes(fit, times);
    while (join_uncertain_groups(fit))
        continue;
}

void power_fit_free(struct power_fit *fit)
{
    free(fit->residual_sums);
}
