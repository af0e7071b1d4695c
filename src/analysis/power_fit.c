#include "analysis/power_fit.h"

#include <math.h>

#include "base/clock.h"

/* Some of a real sensor's error does not average away, so more readings count as only this many. */
#define READINGS_BELIEVED 200.0
#define SPREAD 0.3 /* of the mean power */
#define SAME_PROPORTION 0.998

struct range_of_watts {
    double least, mean, most;
};

static struct range_of_watts survey(const struct shares *shares)
{
    struct range_of_watts watts = {INFINITY, 0, 1};

    FOR_EACH(reading, shares->readings) {
        watts.least = fmin(watts.least, fmax(reading->watts, 1));
        watts.mean += reading->watts / (double)shares->readings.count;
        watts.most = fmax(watts.most, reading->watts);
    }
    return watts;
}

/* With no word from the readings, a kernel may draw anything, and idleness less than the least. */
static struct regression with_guesses(struct regression regression, struct range_of_watts watts,
                                      double variance)
{
    regression_guess(&regression, SHARE_IDLE, 0.6 * watts.least,
                     variance / pow(0.4 * watts.least, 2));
    for (size_t kind = SHARE_RESTING; kind < regression.size; kind++)
        regression_guess(&regression, kind, kind == SHARE_OVERLAP ? 0 : watts.mean,
                         variance / pow(watts.most / 2, 2));
    return regression;
}

/* Returns how alike neighbouring residuals are. */
static double find_residuals(struct power_fit *fit, struct shares *shares)
{
    double parts[UNKNOWNS_MAX], last = 0, products = 0;
    struct residuals *sums = fit->before;

    FOR_EACH(reading, shares->readings) {
        double residual = reading->watts;
        response_apply(&fit->response, shares, reading, parts);
        for (size_t kind = 0; kind < shares->kinds; kind++)
            residual -= parts[kind] * fit->watts[kind];
        sums[1] = (struct residuals){sums->sum + residual, sums->squares + residual * residual};
        sums++;
        products += residual * last;
        last = residual;
    }
    return fmin(fmax(products / fmax(sums->squares, 1e-30), 0), 0.95);
}

static void solve(struct power_fit *fit, struct shares *shares, struct range_of_watts watts)
{
    struct regression seen = {.size = shares->kinds};
    double parts[UNKNOWNS_MAX], count = (double)shares->readings.count;

    FOR_EACH(reading, shares->readings) {
        response_apply(&fit->response, shares, reading, parts);
        regression_add(&seen, parts, reading->watts);
    }
    struct regression guessed = with_guesses(seen, watts, pow(0.001 * watts.most, 2));
    double squares = regression_solve(&guessed, fit->watts);

    /* A few readings fit too well, so one more is counted that is 10% off. */
    double variance =
        (squares + pow(0.1 * watts.most, 2)) / (fmax(count - (double)seen.size, 0) + 1);
    guessed = with_guesses(seen, watts, variance);
    regression_solve(&guessed, fit->watts);
    double likeness = find_residuals(fit, shares);
    variance *= fmax((1 + likeness) / (1 - likeness), count / READINGS_BELIEVED);
    guessed = with_guesses(seen, watts, variance);
    regression_covariance(&guessed, variance, &fit->covariance);
}

static void join(size_t *firsts, size_t count, size_t a, size_t b)
{
    size_t kept = MIN(firsts[a], firsts[b]), dropped = MAX(firsts[a], firsts[b]);

    for (size_t kind = 0; kind < count; kind++)
        firsts[kind] = firsts[kind] == dropped ? kept : firsts[kind];
}

/* Kinds that keep one proportion from second to second differ only within their cycle, where a lag
 * that is wrong by half of it fits as well and swaps them. A small companion does not take a
 * kernel's own figure away. */
static void find_mixes(struct power_fit *fit, struct shares *shares)
{
    const struct response blur = {.window = 400 * MILLISECOND, .period = 470 * MILLISECOND};
    struct regression seen = {.size = shares->kinds};
    double parts[UNKNOWNS_MAX];

    for (size_t i = 0; i < shares->readings.count; i += 1 + shares->readings.count / 2000) {
        response_apply(
            &blur, shares,
            &(struct power_reading){.time = shares->readings.at[i].time, .wait_us = 1000000},
            parts);
        regression_add(&seen, parts, 0);
    }
    for (size_t a = 0; a < shares->kinds; a++) {
        fit->mix[a] = fit->group[a] = a;
        for (size_t b = 0; b < a; b++) {
            double ratio = shares->seconds[a] / shares->seconds[b];
            if (a == SHARE_OVERLAP || b == SHARE_OVERLAP ||
                !(seen.xx.at[a][b] > SAME_PROPORTION * sqrt(seen.xx.at[a][a] * seen.xx.at[b][b])))
                continue;
            join(fit->mix, a + 1, a, b);
            if (b >= SHARE_SMALL && ratio > 0.02 && ratio < 50)
                join(fit->group, a + 1, a, b);
        }
    }
}

/* The seconds by which these differ from a fair sample of one mix. */
static double unevenness(const struct power_fit *fit, const double *seconds, size_t mix)
{
    const double *all = fit->shares->seconds;
    double taken = 0, total = 0, off = 0;

    for (size_t kind = mix; kind < fit->shares->kinds; kind++) {
        taken += fit->mix[kind] == mix ? seconds[kind] : 0;
        total += fit->mix[kind] == mix ? all[kind] : 0;
    }
    for (size_t kind = mix; taken != 0 && kind < fit->shares->kinds; kind++)
        off += fit->mix[kind] == mix ? fabs(seconds[kind] - taken / total * all[kind]) / 2 : 0;
    return off;
}

double power_fit_variance(const struct power_fit *fit, const double *seconds)
{
    double small = seconds[SHARE_SMALL];
    double variance =
        small > 0 ? pow(fit->spread * small * (1 - small / fit->shares->seconds[SHARE_SMALL]), 2)
                  : 0;

    for (size_t a = 0; a < fit->shares->kinds; a++) {
        for (size_t b = 0; seconds[a] != 0 && b < fit->shares->kinds; b++)
            variance += seconds[a] * fit->covariance.at[a][b] * seconds[b];
        if (fit->mix[a] == a)
            variance += pow(fit->spread * unevenness(fit, seconds, a), 2);
    }
    return fmax(variance, 0);
}

struct estimate {
    double joules, error;
};

static struct estimate estimate_groups(const struct power_fit *fit, size_t a, size_t b)
{
    double seconds[UNKNOWNS_MAX] = {0}, joules = 0;

    for (size_t kind = SHARE_SMALL; kind < fit->shares->kinds; kind++) {
        if (fit->group[kind] != a && fit->group[kind] != b)
            continue;
        seconds[kind] = fit->shares->seconds[kind];
        seconds[SHARE_OVERLAP] += fit->shares->overlapped[kind];
        joules += seconds[kind] * fit->watts[kind];
    }
    joules += seconds[SHARE_OVERLAP] * fit->watts[SHARE_OVERLAP];
    return (struct estimate){joules, 2 * sqrt(power_fit_variance(fit, seconds))};
}

double power_fit_group_variance(const struct power_fit *fit, size_t group)
{
    return pow(estimate_groups(fit, group, group).error / 2, 2);
}

/* Of the groups that are too uncertain, joins the two whose errors cancel best, if any do. */
static bool join_the_doubtful(struct power_fit *fit)
{
    double errors[UNKNOWNS_MAX] = {0}, best = 0.95;
    size_t first = 0, second = 0;

    for (size_t a = SHARE_SMALL; a < fit->shares->kinds; a++) {
        struct estimate own = estimate_groups(fit, a, a);
        errors[a] = own.error > FIT_LARGEST_ERROR * own.joules ? own.error : 0;
        for (size_t b = SHARE_SMALL; errors[a] > 0 && b < a; b++) {
            double left =
                errors[b] > 0 ? estimate_groups(fit, a, b).error / hypot(errors[a], errors[b]) : 1;
            if (left < best)
                best = left, first = a, second = b;
        }
    }
    join(fit->group, fit->shares->kinds, first, second);
    return first != second;
}

void power_fit_make(struct power_fit *fit, struct shares *shares, struct response response)
{
    struct range_of_watts watts = survey(shares);

    *fit =
        (struct power_fit){.shares = shares, .response = response, .spread = SPREAD * watts.mean};
    fit->before = memory_new((shares->readings.count + 1) * sizeof *fit->before);
    solve(fit, shares, watts);
    find_mixes(fit, shares);
    while (join_the_doubtful(fit))
        continue;
}

void power_fit_free(struct power_fit *fit)
{
    free(fit->before);
}
