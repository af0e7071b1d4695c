#include "analysis/passes.h"

/* Passes finish in this order, and each may then read the parts of those before it. */
static const struct pass *const passes[] = {
    &ranks_pass,      &collectives_pass,      &event_stats_pass, &gpu_time_pass, &range_work_pass,
    &steps_pass,      &telemetry_finish_pass, &attribution_pass, &account_pass,  &operators_pass,
    &kernel_mix_pass, &paging_pass,           &trends_pass,      &hangs_pass,    &wall_energy_pass,
    &per_unit_pass,   &sampled_overlap_pass,
};

enum { PASSES = LENGTH(passes) };

struct pass_states {
    const struct pass_context *context; /* NULL for partials */
    void *of[PASSES];                   /* NULL for a pass that is not wanted, or has no partials */
};

struct pass_states *passes_new_totals(const struct pass_context *context)
{
    struct pass_states *totals = memory_new(sizeof *totals);

    totals->context = context;
    for (size_t i = 0; i < PASSES; i++) {
        if (!passes[i]->is_wanted || passes[i]->is_wanted(context))
            totals->of[i] = memory_new(passes[i]->total_size);
    }
    return totals;
}

struct pass_states *passes_new_partials(const struct pass_states *totals)
{
    struct pass_states *partials = memory_new(sizeof *partials);

    for (size_t i = 0; i < PASSES; i++) {
        if (!totals->of[i] || !passes[i]->take)
            continue;
        partials->of[i] = memory_new(passes[i]->partial_size);
        if (passes[i]->begin)
            passes[i]->begin(partials->of[i], totals->context);
    }
    return partials;
}

void passes_take(struct pass_states *partials, const struct slices *slices)
{
    for (size_t i = 0; i < PASSES; i++) {
        void (*take)(void *, const struct slices *) =
            slices->at->role == ROLE_STACK_SAMPLE ? passes[i]->take_stack_samples : passes[i]->take;
        if (partials->of[i] && take && (passes[i]->takes_outside || !slice_is_outside(slices->at)))
            take(partials->of[i], slices);
    }
}

bool passes_combine(struct pass_states *totals, struct pass_states *partials,
                    const struct unit_view *unit, const struct pass_context *context,
                    struct error *error)
{
    for (size_t i = 0; i < PASSES; i++) {
        if (partials->of[i] &&
            !passes[i]->combine(totals->of[i], partials->of[i], unit, context, error))
            return false;
    }
    return true;
}

void passes_finish(struct pass_states *totals, const struct pass_context *context,
                   struct result *result, struct sink *notes)
{
    for (size_t i = 0; i < PASSES; i++) {
        if (totals->of[i])
            passes[i]->finish(totals->of[i], context, result, notes);
    }
}

void passes_free(struct pass_states *states)
{
    for (size_t i = 0; states && i < PASSES; i++) {
        void (*release)(void *) = states->context ? passes[i]->free_total : passes[i]->free_partial;
        if (states->of[i] && release)
            release(states->of[i]);
        free(states->of[i]);
    }
    free(states);
}
