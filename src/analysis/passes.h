/* The table of passes, and the calls that go to all of them. */
#pragma once

#include "analysis/pass.h"

/* Each pass's total, or each pass's partial for one unit. */
struct pass_states;

/* Only the passes that this job needs are given slices. */
struct pass_states *passes_new_totals(const struct pass_context *context);
struct pass_states *passes_new_partials(const struct pass_states *totals);

void passes_take(struct pass_states *partials, const struct slices *slices);
bool passes_combine(struct pass_states *totals, struct pass_states *partials,
                    const struct unit_view *unit, const struct pass_context *context,
                    struct error *error);
void passes_finish(struct pass_states *totals, const struct pass_context *context,
                   struct result *result, struct sink *notes);

void passes_free(struct pass_states *states);
