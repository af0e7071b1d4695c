/* The pass that counts the units of work that the user names, such as tokens. It ends in
 * result->per_unit. */
#include <math.h>

#include "analysis/pass.h"
#include "base/text.h"

static double sum_payloads(const struct event_stats *events, const char *name)
{
    static const int tables[] = {FOLDED_RANGES, EVENT_RANGE, EVENT_MARK};

    for (size_t i = 0; i < LENGTH(tables); i++) {
        FOR_EACH(row, events->tables[tables[i]].rows) {
            if ((*row)->payload_count > 0 && text_equal((*row)->name, name))
                return (*row)->payload_sum;
        }
    }
    return NAN;
}

static void finish(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    (void)total, (void)notes;
    FOR_EACH(wanted, context->units->list) {
        struct work_unit unit = *wanted;
        unit.count = unit.range ? sum_payloads(&result->events, unit.range) : unit.count;
        ARRAY_PUSH(result->per_unit.list, unit);
    }
}

const struct pass per_unit_pass = {.finish = finish};
