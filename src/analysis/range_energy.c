#include "analysis/range_energy.h"

#include <math.h>

#include "base/clock.h"

#define LONGEST_PAUSE (500 * MILLISECOND)
#define LONGEST_INTERRUPTION 0.005 /* seconds of other work */
#define MOST_FOREIGN_WORK 0.2
#define LEAST_WORK 0.1 /* of a stretch's length */

enum { MUCH_LONGER = 4, FEWEST_READINGS = 3 };

/* A run of one range's work. */
struct stretch {
    struct interval span;
    double work_before, work_after; /* all the GPU's, by its start and by its end */
    double seconds[UNKNOWNS_MAX];
};

struct account {
    const struct share *last;
    struct stretch stretch;
    float fitted[UNKNOWNS_MAX]; /* the seconds on whose fitted power its energy depends */
    double variance;            /* of what was measured */
};

static size_t readings_before(const struct shares *shares, int64_t time)
{
    size_t low = 0, high = shares->readings.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (shares->readings.at[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The readings' mean, less the fit's, turns the fit's energy into the measured one. The fit still
 * bridges the edges, and the time that the sensor does not see. */
static bool measure(const struct power_fit *fit, struct account *account, double own,
                    struct row_energy *energy)
{
    const struct stretch *stretch = &account->stretch;
    const struct response *response = &fit->response;
    int64_t length = stretch->span.end - stretch->span.start;
    double seconds = clock_seconds(length), work = stretch->work_after - stretch->work_before;

    if (length < MUCH_LONGER * response->window || own < (1 - MOST_FOREIGN_WORK) * work ||
        own < LEAST_WORK * seconds)
        return false;
    size_t first =
               readings_before(fit->shares, stretch->span.start + response->lag + response->window),
           end = readings_before(fit->shares, stretch->span.end + response->lag);
    if (end < first + FEWEST_READINGS)
        return false;

    double count = (double)(end - first),
           off = (fit->before[end].sum - fit->before[first].sum) / count;
    double scatter = (fit->before[end].squares - fit->before[first].squares) / count - off * off;
    energy->joules += off * seconds * own / work;
    energy->measured_seconds += own;
    account->fitted[SHARE_IDLE] -= (float)fmax(seconds - work, 0);
    account->variance += fmax(scatter, 0) / (count - 1) * seconds * seconds +
                         pow(fit->spread * (work - own), 2) +
                         pow(off * clock_seconds(response->window + response->period), 2);
    return true;
}

static void end_stretch(const struct power_fit *fit, struct account *account,
                        struct row_energy *energy)
{
    double own = 0;

    for (size_t kind = 0; kind < fit->shares->kinds; kind++) {
        own += kind == SHARE_OVERLAP ? 0 : account->stretch.seconds[kind];
        energy->joules += account->stretch.seconds[kind] * fit->watts[kind];
    }
    energy->seconds += own;
    bool measured = own > 0 && measure(fit, account, own, energy);
    for (size_t kind = 0; !measured && kind < fit->shares->kinds; kind++)
        account->fitted[kind] += (float)account->stretch.seconds[kind];
    account->stretch = (struct stretch){0};
}

static void add_share(const struct power_fit *fit, struct account *account,
                      struct row_energy *energy, const struct share *share, double work_before)
{
    struct stretch *stretch = &account->stretch;

    tally_grow(&energy->time, share->piece.end - share->piece.start);
    if (account->last == share)
        return; /* The range is inside another of its name. */
    account->last = share;
    if (stretch->span.end && (share->piece.start - stretch->span.end > LONGEST_PAUSE ||
                              work_before - stretch->work_after > LONGEST_INTERRUPTION))
        end_stretch(fit, account, energy);
    if (!stretch->span.end) {
        stretch->span.start = share->piece.start;
        stretch->work_before = work_before;
    }
    stretch->span.end = MAX(stretch->span.end, share->piece.end);
    stretch->work_after = work_before + share->seconds;
    stretch->seconds[share->kind] += share->seconds;
    stretch->seconds[SHARE_OVERLAP] += share->overlapped;
}

static void close_account(const struct power_fit *fit, struct account *account,
                          struct row_energy *energy)
{
    double fitted[UNKNOWNS_MAX];

    end_stretch(fit, account, energy);
    for (size_t kind = 0; kind < UNKNOWNS_MAX; kind++)
        fitted[kind] = account->fitted[kind];
    energy->error += 2 * sqrt(power_fit_variance(fit, fitted) + account->variance);
    free(account);
}

void range_energy_add(const struct power_fit *fit, const struct launches *launches,
                      struct ledger *ledger, bool folded)
{
    struct account **accounts = memory_new((ledger->rows.count + 1) * sizeof(struct account *));
    double work = 0;

    FOR_EACH(share, fit->shares->list) {
        for (uint32_t on = share->piece.path; on; on = launches->paths.at[on].parent) {
            uint32_t row = folded ? launches->paths.at[on].folded : launches->paths.at[on].row;
            accounts[row] = accounts[row] ? accounts[row] : memory_new(sizeof(struct account));
            add_share(fit, accounts[row], &ledger->rows.at[row]->energy, share, work);
        }
        work += share->seconds;
    }
    for (size_t row = 0; row < ledger->rows.count; row++) {
        if (accounts[row])
            close_account(fit, accounts[row], &ledger->rows.at[row]->energy);
    }
    free((void *)accounts);
}
