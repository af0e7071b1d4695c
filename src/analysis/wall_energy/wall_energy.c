/* The pass that finds what the job's GPUs drew while each range was open, and in each step,
 * whatever they were doing. Ranges of one name that overlap count once, on any thread or rank, so
 * each unit logs its ranges, and the logs are merged at the end. It ends in result->wall_energy. */
#include <math.h>

#include "analysis/pass.h"
#include "analysis/time_merge.h"
#include "analysis/wall_energy/power_curve.h"

/* The low bits of a log entry's tag; the name is in the rest. A long range comes as two slices. */
enum entry_kind { WHOLE, OPENS, CLOSES, KIND_BITS = 2 };

/* Ranges of one name that overlap each other, and are the latest such. */
struct cover {
    struct interval span;
    int64_t open; /* how many of them have yet to close */
};

struct partial {
    struct time_log entries;
    struct time_log durations; /* of the WHOLE entries, as the waits between its own */
    ARRAY(struct cover) covers;
    int64_t end;
};

struct unit_log {
    struct time_log entries, durations;
    uint32_t *names; /* the job's numbers for the unit's */
};

struct total {
    ARRAY(struct unit_log) units;
};

struct named_draw {
    struct cover cover;
    struct draw draw;
};

static bool is_wanted(const struct pass_context *context)
{
    return power_log_count(context->power, -1) > 0;
}

static void begin(void *state, const struct pass_context *context)
{
    struct partial *partial = state;

    partial->entries.spool = partial->durations.spool = context->scratch;
}

static void add_range(struct partial *partial, const struct slice *range)
{
    ARRAY_EXTEND(partial->covers, range->name);
    struct cover *cover = &partial->covers.at[range->name];
    uint32_t tag = range->name << KIND_BITS;

    if (range->flags & EVENT_OPENS) {
        cover->open++;
        time_log_add(&partial->entries, range->start, tag | OPENS);
    } else if (range->flags & EVENT_CLOSES && cover->open > 0) {
        cover->open--;
        time_log_add(&partial->entries, range->end, tag | CLOSES);
    } else if (range->end > cover->span.end) {
        cover->span.end = range->end;
        time_log_add(&partial->entries, range->start, tag | WHOLE);
        int64_t duration = MAX(range->end - partial->entries.last, 0);
        time_log_add(&partial->durations, MIN(partial->durations.last + duration, TIME_MAX), 0);
    }
}

static void take(void *state, const struct slices *slices)
{
    struct partial *partial = state;

    for (const struct slice *slice = slices->at; slice < slices->at + slices->count; slice++) {
        partial->end = MAX(partial->end, slice_reach(slice, TIME_MAX));
        if (slice->kind == EVENT_RANGE)
            add_range(partial, slice);
    }
}

static bool combine(void *state, void *unit_state, const struct unit_view *unit,
                    const struct pass_context *context, struct error *error)
{
    struct total *total = state;
    struct partial *partial = unit_state;

    (void)context, (void)error;
    if (partial->covers.count == 0)
        return true;
    uint32_t *names = memory_new(partial->covers.count * sizeof *names);
    for (uint32_t name = 0; name < partial->covers.count; name++) {
        names[name] = unit->names[name];
        for (int64_t open = partial->covers.at[name].open; open > 0; open--)
            time_log_add(&partial->entries, partial->end, name << KIND_BITS | CLOSES);
    }
    time_log_close(&partial->entries);
    time_log_close(&partial->durations);
    ARRAY_PUSH(total->units, (struct unit_log){time_log_move(&partial->entries),
                                               time_log_move(&partial->durations), names});
    return true;
}

static void extend(const struct power_curve *curve, struct named_draw *named, enum entry_kind kind,
                   struct interval span)
{
    struct cover *cover = &named->cover;

    if (cover->open == 0 && span.start > cover->span.end) {
        power_curve_add(curve, cover->span, &named->draw);
        cover->span.start = span.start;
    }
    cover->span.end = MAX(cover->span.end, span.end);
    cover->open += (kind == OPENS) - (kind == CLOSES);
}

static int64_t next_duration(struct time_log_reader *durations)
{
    int64_t before = durations->time;

    time_log_next(durations);
    return durations->time - before;
}

static void measure_ranges(const struct total *total, const struct event_names *names,
                           const struct power_curve *curve, struct wall_energy *energy)
{
    struct named_draw *draws = memory_new(names->list.count * sizeof *draws);
    struct time_log_reader *durations = memory_new(total->units.count * sizeof *durations);
    struct time_merge merge = {0};

    for (size_t i = 0; i < total->units.count; i++) {
        durations[i].log = &total->units.at[i].durations;
        time_merge_add(&merge, &total->units.at[i].entries);
    }
    for (const struct time_merge_input *input; (input = time_merge_first(&merge));
         time_merge_advance(&merge)) {
        enum entry_kind kind = input->reader.tag & ((1 << KIND_BITS) - 1);
        uint32_t name = total->units.at[input->number].names[input->reader.tag >> KIND_BITS];
        struct interval span = {input->reader.time, input->reader.time};
        span.end += kind == WHOLE ? next_duration(&durations[input->number]) : 0;
        extend(curve, &draws[name], kind, span);
        if (names->list.at[name].folded != name)
            extend(curve, &draws[names->list.at[name].folded], kind, span);
    }
    for (size_t name = 0; name < names->list.count; name++) {
        power_curve_add(curve, draws[name].cover.span, &draws[name].draw);
        ARRAY_PUSH(energy->by_name, draw_joules(draws[name].draw));
    }
    time_merge_free(&merge);
    free(durations);
    free(draws);
}

/* A traced GPU's account of a step has its energy already. */
static void measure_steps(const struct steps *steps, const struct power_curve *curve,
                          struct wall_energy *energy)
{
    ARRAY(double) steady = {0};
    size_t unknown = 0;

    FOR_EACH(step, steps->list) {
        struct draw draw = {0};
        power_curve_add(curve, step->span, &draw);
        double joules =
            step->account.has_energy ? account_joules(&step->account) : draw_joules(draw);
        ARRAY_PUSH(energy->by_step, joules);
        if (step_is_steady(step) && !isnan(joules))
            ARRAY_PUSH(steady, joules);
        unknown += step_is_steady(step) && isnan(joules);
    }
    if (unknown <= steady.count)
        energy->median_step = estimate_median(steady.at, steady.count);
    free(steady.at);
}

static void finish(void *state, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    const struct total *total = state;
    struct power_curve *curve =
        total->units.count || result->steps.count ? power_curve_new(result, context->power) : NULL;

    (void)notes;
    if (curve && total->units.count)
        measure_ranges(total, context->names, curve, &result->wall_energy);
    if (curve)
        measure_steps(&result->steps, curve, &result->wall_energy);
    power_curve_free(curve);
}

static void free_partial(void *state)
{
    struct partial *partial = state;

    time_log_free(&partial->entries);
    time_log_free(&partial->durations);
    free(partial->covers.at);
}

static void free_total(void *state)
{
    struct total *total = state;

    FOR_EACH(unit, total->units) {
        time_log_free(&unit->entries);
        time_log_free(&unit->durations);
        free(unit->names);
    }
    free(total->units.at);
}

const struct pass wall_energy_pass = {
    .partial_size = sizeof(struct partial),
    .total_size = sizeof(struct total),
    .is_wanted = is_wanted,
    .begin = begin,
    .take = take,
    .combine = combine,
    .finish = finish,
    .free_partial = free_partial,
    .free_total = free_total,
};
