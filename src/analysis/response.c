#include "analysis/response.h"

#include <math.h>

#include "base/clock.h"

enum { READINGS_TRIED = 600, MOMENTS_MAX = 8, REFINEMENTS = 5, FEWEST_MIXED = 12 };

#define LEAST_LAG (-10 * MILLISECOND)
#define MOST_LAG (60 * MILLISECOND)

/* The edges of a response's slices, in windows, and the weight of each. */
static const struct slice {
    double from, to, weight;
} flat[] = {{0, 1, 1}}, fading[] = {{0, 0.15, 0.1393},  {0.15, 0.35, 0.1560}, {0.35, 0.6, 0.1559},
                                    {0.6, 0.9, 0.1422}, {0.9, 1.3, 0.1341},   {1.3, 1.8, 0.1072},
                                    {1.8, 2.5, 0.0832}, {2.5, 3.5, 0.0519},   {3.5, 5.5, 0.0302}};

static double part_at(const struct response *response, struct curve *curve, int64_t moment)
{
    const struct slice *slices = response->fades ? fading : flat;
    double part = 0, later = curve_at(curve, moment), window = (double)response->window;

    for (size_t i = 0; i < (response->fades ? LENGTH(fading) : LENGTH(flat)); i++) {
        double earlier = curve_at(curve, moment - (int64_t)(slices[i].to * window));
        part += slices[i].weight * (later - earlier) / (slices[i].to - slices[i].from);
        later = earlier;
    }
    return part / clock_seconds(response->window);
}

/* The sensor took the reading at some moment since the last poll. The mean over those moments
 * leaves the fit unbiased, where their middle would not. Time of which nothing is known has the
 * usual mix. */
void response_apply(const struct response *response, struct shares *shares,
                    const struct power_reading *reading, double *parts)
{
    int64_t doubt = MIN(reading->wait_us * MICROSECOND, response->period);
    int64_t moments = MIN(1 + (response->fades ? 2 : 6) * doubt / response->window, MOMENTS_MAX);
    double unknown = 1;

    for (size_t kind = 0; kind < shares->kinds; kind++) {
        parts[kind] = 0;
        for (int64_t i = 0; i < moments; i++)
            parts[kind] +=
                part_at(response, &shares->curves[kind],
                        reading->time - response->lag - doubt * (2 * i + 1) / (2 * moments)) /
                (double)moments;
        unknown -= kind == SHARE_OVERLAP ? 0 : parts[kind];
    }
    for (size_t kind = 0; unknown > 1e-6 && kind < shares->kinds; kind++)
        parts[kind] += unknown * shares->seconds[kind] / shares->all_seconds;
}

struct trial {
    struct response response;
    double misfit;
    int mixed; /* readings that no one kind made; only they show the response */
};

static struct trial try(struct shares *shares, struct response response)
{
    struct regression regression = {.size = shares->kinds};
    double parts[UNKNOWNS_MAX];
    int mixed = 0;

    for (size_t i = 0; i < shares->readings.count;
         i += 1 + shares->readings.count / READINGS_TRIED) {
        response_apply(&response, shares, &shares->readings.at[i], parts);
        regression_add(&regression, parts, shares->readings.at[i].watts);
        for (size_t kind = 0; kind < shares->kinds; kind++) {
            if (kind != SHARE_RESTING && parts[kind] > 0.05 && parts[kind] < 0.95) {
                mixed++;
                break;
            }
        }
    }
    for (size_t kind = 0; kind < shares->kinds; kind++)
        regression_guess(&regression, kind,
                         kind == SHARE_OVERLAP ? 0 : shares->readings.at[0].watts, 1e-4);
    return (struct trial){response, regression_solve(&regression, parts) + 1e-6 * regression.yy,
                          mixed};
}

static bool improve(struct trial *best, struct trial other)
{
    bool better = other.misfit < 0.999 * best->misfit;

    *best = better ? other : *best;
    return better;
}

/* A window grows about its middle, since the data knows that better than it knows either end. */
static struct response nudged(struct response response, int direction, double size)
{
    double window = (double)response.window, change = (direction % 2 ? size : -size) * window;

    if (direction < 2) {
        response.lag += (int64_t)(change / window * fmin(window, 25e6));
    } else {
        response.window = (int64_t)fmin(fmax(window + change, 5e6), 1.2e9);
        response.lag -= direction < 4 ? 0 : (int64_t)(change / 2);
    }
    response.lag = MIN(MAX(response.lag, LEAST_LAG), MOST_LAG);
    return response;
}

static struct trial refine(struct shares *shares, struct trial best)
{
    for (int level = 0, moves = 0; level < REFINEMENTS; moves++) {
        bool moved = false;
        for (int direction = 0; direction < 6; direction++)
            moved |=
                improve(&best, try(shares, nudged(best.response, direction, ldexp(0.25, -level))));
        level += !moved || moves > 3 * REFINEMENTS;
    }
    return best;
}

/* The longest come first and win ties: if readings are flat, it is safer to think the sensor blind
 * than the kernels alike. */
static struct trial search(struct shares *shares, struct response response, double *worst)
{
    static const int milliseconds[] = {1000, 500, 250, 100, 50, 25, 10};
    struct trial best = {response, INFINITY, 0};

    for (size_t i = 0; i < LENGTH(milliseconds) - (response.fades ? 2 : 0); i++) {
        response.window = milliseconds[i] * MILLISECOND;
        for (response.lag = 0; response.lag <= 40 * MILLISECOND;
             response.lag += MAX(response.window / 4, 5 * MILLISECOND)) {
            struct trial trial = try(shares, response);
            improve(&best, trial);
            *worst = fmax(*worst, trial.misfit);
        }
    }
    return best;
}

struct response response_find(struct shares *shares, int64_t period)
{
    struct response usual = {.period = period == UNKNOWN ? 100 * MILLISECOND : period};
    struct response quick = {.period = 20 * MILLISECOND}, capacitor = usual;
    double worst = 0;
    struct trial best = search(shares, usual, &worst);

    if (period == UNKNOWN)
        improve(&best, search(shares, quick, &worst));
    best = refine(shares, best);
    capacitor.fades = true;
    struct trial faded = search(shares, capacitor, &worst);
    faded = faded.misfit < 10 * best.misfit ? refine(shares, faded) : faded;
    /* Real power fades a little too, so a plain window has the benefit of the doubt. */
    best = faded.misfit < 0.7 * best.misfit ? faded : best;
    best.response.clear = best.misfit < worst / 4 && best.mixed >= FEWEST_MIXED;
    return best.response;
}
