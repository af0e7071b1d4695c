#include "analysis/apportion.h"

#include <math.h>

#include "analysis/range_energy.h"
#include "analysis/summary.h"
#include "base/text.h"
#include "base/units.h"

const char *portion_kind_name(enum portion_kind kind)
{
    return (const char *[]){"row", "group", "idle", "unresolved", "remainder"}[kind];
}

static struct ledger_row *leader_of(struct ledger_row *row)
{
    while (row->energy.joined && row->energy.joined->energy.joined)
        row = row->energy.joined = row->energy.joined->energy.joined;
    return row->energy.joined ? row->energy.joined : row;
}

/* Errors are added plainly, since alike GPUs err alike. */
static void add_to_rows(const struct power_fit *fit, struct activity *activity)
{
    struct ledger_row *firsts[UNKNOWNS_MAX] = {0};

    FOR_EACH(share, fit->shares->list) {
        const struct piece *piece = &share->piece;
        struct ledger_row *row =
            activity->ledgers[piece->is_transfer ? LEDGER_TRANSFERS : LEDGER_KERNELS]
                .rows.at[piece->row];
        size_t group = fit->group[share->kind];
        if (!firsts[group])
            row->energy.error += 2 * sqrt(power_fit_group_variance(fit, group));
        else if (leader_of(row) != leader_of(firsts[group]))
            leader_of(row)->energy.joined = leader_of(firsts[group]);
        firsts[group] = firsts[group] ? firsts[group] : row;
        row->energy.joules += share->seconds * fit->watts[share->kind] +
                              share->overlapped * fit->watts[SHARE_OVERLAP];
        row->energy.seconds += share->seconds;
        tally_grow(&row->energy.time, piece->end - piece->start);
    }
}

static void add_to_idle(const struct power_fit *fit, bool thinned, struct row_energy *idle)
{
    const struct shares *shares = fit->shares;
    double seconds[UNKNOWNS_MAX] = {shares->seconds[SHARE_IDLE], shares->seconds[SHARE_RESTING]};
    double whole =
        clock_seconds(shares->spans.at[shares->spans.count - 1].end - shares->spans.at[0].start);
    double scale = thinned ? whole / shares->all_seconds : 1;

    for (size_t kind = SHARE_IDLE; kind <= SHARE_RESTING; kind++) {
        idle->joules += scale * seconds[kind] * fit->watts[kind];
        idle->seconds += scale * seconds[kind];
    }
    idle->error += scale * 2 * sqrt(power_fit_variance(fit, seconds));
}

/* A model's sensors are alike, and finding out how costs more than all the rest. */
static struct response find_response(const struct summary *summary,
                                     const struct device_summary *gpu, struct shares *shares)
{
    FOR_EACH(other, summary->by_id) {
        if (*other && (*other)->response.clear && *gpu->device.name &&
            text_equal((*other)->device.name, gpu->device.name))
            return (*other)->response;
    }
    return response_find(shares, energy_meter_update_period(gpu->coverage.meter));
}

static void note_no_overlap(struct summary *summary, const struct specimen *specimen)
{
    int64_t apart = MAX(specimen->readings.at[0].time - specimen->traced.end,
                        specimen->traced.start - specimen->last_poll.time);

    if (apart > 0)
        sink_note(
            &summary->sink, "power-elsewhen",
            "The power readings and the trace are %s apart, so kernels have no energy. If a log "
            "was written in another time zone, set TZ to that.",
            units_duration(apart).text);
    else
        sink_note(&summary->sink, "too-few-readings",
                  "Kernels have no energy: that needs power from while they ran, and %d fresh "
                  "readings. Trace for a few seconds.",
                  FIT_FEWEST_READINGS);
}

static void fit_gpu(struct summary *summary, struct device_summary *gpu, struct shares *shares,
                    bool thinned)
{
    struct activity *activity = summary->activity;
    struct power_fit fit;

    gpu->response = find_response(summary, gpu, shares);
    power_fit_make(&fit, shares, gpu->response);
    add_to_rows(&fit, activity);
    add_to_idle(&fit, thinned, &summary->apportion.idle);
    range_energy_add(&fit, &activity->launches, &activity->ledgers[LEDGER_RANGES], false);
    range_energy_add(&fit, &activity->launches, &activity->ledgers[LEDGER_FOLDED], true);
    summary->apportion.thinned |= thinned;
    power_fit_free(&fit);
}

void apportion_gpu(struct summary *summary, struct device_summary *gpu)
{
    struct specimens *specimens = &summary->apportion.specimens;
    struct specimen *specimen = specimens_reach(specimens, gpu->device.id);
    struct shares shares;

    if (specimen->readings.count == 0 || specimen->traced.end == 0 || gpu->timeless)
        return;
    shares_make(&shares, specimen, cadence_new(gpu->interval, METRIC_POWER).limit);
    if (shares.list.count > 0 && shares.readings.count >= FIT_FEWEST_READINGS)
        fit_gpu(summary, gpu, &shares, specimen->stride || specimen->cut_at);
    else
        note_no_overlap(summary, specimen);
    shares_free(&shares);
    specimens_clear(specimens, specimen);
}

/* From the blocks of time that were kept, to all. */
static void scale_up(struct row_energy *energy, int64_t time)
{
    double scale = (double)time / (double)MAX(energy->time, 1);

    energy->joules *= scale;
    energy->error *= scale;
    energy->seconds *= scale;
    energy->measured_seconds *= scale;
}

static bool is_resolved(double joules, double error)
{
    return error <= FIT_LARGEST_ERROR * joules;
}

static void finish_ranges(struct ledger *ledger, bool thinned)
{
    FOR_EACH(row, ledger->rows) {
        struct row_energy *energy = &(*row)->energy;
        if (thinned)
            scale_up(energy, (*row)->gpu_time);
        energy->joules = fmax(energy->joules, 0);
        energy->basis = energy->time == 0                                 ? BASIS_NONE
                        : energy->measured_seconds >= energy->seconds / 2 ? BASIS_INTEGRATED
                        : is_resolved(energy->joules, energy->error)      ? BASIS_FITTED
                                                                          : BASIS_UNRESOLVED;
    }
}

static int compare_times(const void *a, const void *b)
{
    int64_t x = (*(struct ledger_row *const *)a)->time.total,
            y = (*(struct ledger_row *const *)b)->time.total;
    return (x < y) - (x > y);
}

static int compare_portions(const void *a, const void *b)
{
    double x = ((const struct portion *)a)->joules, y = ((const struct portion *)b)->joules;
    return (x < y) - (x > y);
}

static void add_to_portion(struct portion *portion, const struct row_energy *energy)
{
    portion->joules += energy->joules;
    portion->error += energy->error;
    portion->seconds += energy->seconds;
}

/* Makes a portion for each set of joined rows. Returns the time of the work that they stand for. */
static int64_t gather(struct apportion *apportion, struct activity *activity)
{
    struct map places = {0};
    int64_t time = 0;

    for (int kind = LEDGER_KERNELS; kind <= LEDGER_TRANSFERS; kind++) {
        FOR_EACH(row, activity->ledgers[kind].rows) {
            if ((*row)->energy.time == 0)
                continue;
            if (apportion->thinned)
                scale_up(&(*row)->energy, (*row)->time.total);
            int64_t *place = map_reach(&places, (uintptr_t)leader_of(*row));
            *place = *place ? *place : (int64_t)apportion->portions.count + 1;
            ARRAY_REACH(apportion->portions, *place - 1);
            add_to_portion(&apportion->portions.at[*place - 1], &(*row)->energy);
            ARRAY_PUSH(apportion->portions.at[*place - 1].rows, *row);
            tally_grow(&time, apportion->thinned ? (*row)->time.total : (*row)->energy.time);
        }
    }
    map_free(&places);
    return time;
}

static void judge_portions(struct apportion *apportion)
{
    struct portion unresolved = {.kind = PORTION_UNRESOLVED, .error = NAN};
    size_t kept = 0;

    FOR_EACH(portion, apportion->portions) {
        bool resolved = is_resolved(portion->joules, portion->error);
        portion->kind = portion->rows.count > 1 ? PORTION_GROUP : portion->kind;
        FOR_EACH(row, portion->rows) {
            (*row)->energy.basis = !resolved                        ? BASIS_UNRESOLVED
                                   : portion->kind == PORTION_GROUP ? BASIS_GROUP
                                                                    : BASIS_FITTED;
            if (!resolved)
                ARRAY_PUSH(unresolved.rows, *row);
        }
        if (resolved) {
            apportion->portions.at[kept++] = *portion;
            continue;
        }
        unresolved.joules += portion->joules;
        unresolved.seconds += portion->seconds;
        unresolved.has_idle |= portion->kind == PORTION_IDLE;
        free((void *)portion->rows.at);
    }
    apportion->portions.count = kept;
    if (unresolved.seconds > 0 || unresolved.rows.count > 0)
        ARRAY_PUSH(apportion->portions, unresolved);
}

static void add_notes(struct summary *summary, int64_t fitted)
{
    const struct ledger *ledgers = summary->activity->ledgers;
    double all = (double)ledgers[LEDGER_KERNELS].total + (double)ledgers[LEDGER_TRANSFERS].total;

    if (summary->apportion.thinned)
        sink_note(
            &summary->sink, "energy-sampled",
            "The trace is long, so the power of kernels and ranges is from an even sample of it.");
    if ((double)fitted < 0.98 * all)
        sink_note(&summary->sink, "energy-partial",
                  "The energy of kernels and ranges covers only the %.0f%% of their time that had "
                  "power readings.",
                  100 * (double)fitted / all);
}

void apportion_finish(struct summary *summary)
{
    struct apportion *apportion = &summary->apportion;
    struct portion idle = {.kind = PORTION_IDLE},
                   remainder = {.kind = PORTION_REMAINDER, .error = NAN};
    int64_t fitted = gather(apportion, summary->activity);

    if (apportion->portions.count == 0)
        return;
    add_to_portion(&idle, &apportion->idle);
    ARRAY_PUSH(apportion->portions, idle);
    judge_portions(apportion);
    qsort(apportion->portions.at, apportion->portions.count, sizeof idle, compare_portions);
    FOR_EACH(gpu, summary->devices)
        apportion->measured += (*gpu)->response.window ? (*gpu)->energy.joules : 0;
    remainder.joules = apportion->measured;
    FOR_EACH(portion, apportion->portions) {
        remainder.joules -= portion->joules;
        if (portion->rows.count > 1)
            qsort((void *)portion->rows.at, portion->rows.count, sizeof *portion->rows.at,
                  compare_times);
    }
    ARRAY_PUSH(apportion->portions, remainder);
    finish_ranges(&summary->activity->ledgers[LEDGER_RANGES], apportion->thinned);
    finish_ranges(&summary->activity->ledgers[LEDGER_FOLDED], apportion->thinned);
    add_notes(summary, fitted);
}

void apportion_free(struct apportion *apportion)
{
    FOR_EACH(portion, apportion->portions)
        free((void *)portion->rows.at);
    free(apportion->portions.at);
    specimens_free(&apportion->specimens);
}
