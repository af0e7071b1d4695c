#include "analysis/rules/traced_gpus.h"

#include "base/units.h"

#define PLACE_SHARE 0.1

enum { PLACES_NAMED = 3, PLACES_LENGTH = 110 };

const struct gpu_account *traced_gpus_add(const struct rule_context *context,
                                          struct finding *finding, enum cause cause,
                                          account_test *test)
{
    const struct result *result = context->result;
    const struct gpu_account *worst = NULL;
    struct account all = {0};

    FOR_EACH(gpu, result->telemetry.devices) {
        const struct gpu_account *own = result_account(result, (*gpu)->device.id);
        if (!own || own->judged.time[cause] == 0 || rule_is_explained(context, *gpu) ||
            !test(own, cause))
            continue;
        ARRAY_PUSH(finding->gpus, *gpu);
        account_add(&all, &own->judged);
        finding->lost_joules += (*gpu)->shared ? 0 : own->judged.joules[cause];
        worst = !worst || own->judged.time[cause] > worst->judged.time[cause] ? own : worst;
    }
    if (!worst)
        return NULL;
    finding->cause = cause;
    finding->lost_time = all.time[cause];
    finding->when = result->steps.judged;
    rule_name_gpus(result, finding);
    buffer_printf(&finding->message, " spent %.0f%% of %s time %s",
                  100 * account_share(&all, cause), finding->gpus.count > 1 ? "their" : "its",
                  cause_words(cause));
    rule_add_evidence(finding, "time_pct", 100 * account_share(&all, cause));
    return worst;
}

double traced_saving_share(const struct result *result, enum remedy remedy)
{
    return result_share_of_judged(result, result->accounts.savings[remedy]);
}

bool traced_name_places(struct finding *finding, const struct places *places, const char *lead)
{
    size_t named = 0, start = finding->message.size;

    finding->where = *places;
    while (named < MIN(places->count, PLACES_NAMED) && places->at[named].share >= PLACE_SHARE &&
           finding->message.size - start < PLACES_LENGTH) {
        buffer_printf(&finding->message, "%s%s (%.0f%%)", named ? "; " : lead,
                      places->at[named].description, 100 * places->at[named].share);
        named++;
    }
    return named > 0;
}

/* The workers' lines are the ones to mend, so they take the place of the one that waits. */
void traced_name_loader_workers(const struct rule_context *context, struct finding *finding)
{
    const struct places *workers = &context->result->accounts.sampled.loader_workers;

    if (context->program->has_loader_workers && workers->count > 0 &&
        traced_name_places(finding, workers, " The loader's workers were in "))
        buffer_add_char(&finding->message, '.');
}

void traced_add_frequency(const struct result *result, double count, struct buffer *out)
{
    /* The last step's may be missing. */
    bool by_step =
        result_is_by_step(result) && count >= (double)MAX(result->steps.steady_count - 1, 2);

    count = by_step ? count / (double)result->steps.steady_count : count;
    if (count < 2.5)
        buffer_add_text(out, count < 1.5 ? "once" : "twice");
    else
        buffer_printf(out, "%.0f times", count);
    buffer_add_text(out, by_step ? " a step" : "");
}
