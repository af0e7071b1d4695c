#include "analysis/rules/rule.h"

#include <math.h>

bool rule_is_explained(const struct rule_context *context, const struct device_result *gpu)
{
    return context->explained[gpu->device.id] & context->rule->self;
}

struct finding rule_new_finding(const struct rule_context *context)
{
    return (struct finding){
        .id = context->rule->id, .severity = context->rule->severity, .emphasis = 1};
}

void rule_fire(struct rule_context *context, struct finding *finding)
{
    if (finding->saving > 0)
        rule_add_evidence(finding, "saving_pct",
                          100 * result_share_of_judged(context->result, finding->saving));
    buffer_text(&finding->message);
    buffer_text(&finding->fix);
    buffer_text(&finding->brief);
    buffer_text(&finding->headline);
    ARRAY_PUSH(context->findings, *finding);
}

void rule_replace_notes(struct rule_context *context, const char *code,
                        const struct device_result *gpu)
{
    ARRAY_PUSH(context->replaced_notes, (struct note_key){code, gpu->device.id});
}

void rule_add_idle_gpu(struct finding *finding, const struct device_result *gpu, double seconds)
{
    double watts = isnan(gpu->energy.idle_watts) ? device_result_min(gpu, METRIC_POWER)
                                                 : gpu->energy.idle_watts;

    ARRAY_PUSH(finding->gpus, gpu);
    add_saturating(&finding->lost_time, (int64_t)(fmin(fmax(seconds, 0), 4e9) * 1e9));
    finding->lost_joules +=
        isnan(watts) || gpu->has_no_times || gpu->shared ? 0 : watts * fmax(seconds, 0);
}

double rule_compute_share(const struct result *result)
{
    return account_share(&result->accounts.judged, CAUSE_COMPUTE);
}

void rule_save_compute(const struct result *result, struct finding *finding, double share)
{
    FOR_EACH(gpu, result->telemetry.devices) {
        const struct gpu_account *account = result_account(result, (*gpu)->device.id);
        if (account && account_time(&account->judged) > 0)
            ARRAY_PUSH(finding->gpus, *gpu);
    }
    finding->cause = CAUSE_COMPUTE;
    double compute =
        (double)result->accounts.judged.time[CAUSE_COMPUTE] / (double)MAX(finding->gpus.count, 1);
    double by_half = (double)result->accounts.savings[REMEDY_HALF_COMPUTE];

    /* Each further cut saves no more than the one before it. */
    finding->saving = (int64_t)fmin(share * compute, fmax(2 * share, 1) * by_half);
    finding->saving_is_limit = true;
}

void rule_drop_repeated_gpus(struct finding *finding)
{
    struct map mentions = {0}; /* by device id */
    size_t kept = 0;

    FOR_EACH(gpu, finding->gpus) {
        if (++*map_get_or_add(&mentions, (uint64_t)(*gpu)->device.id) == 1)
            finding->gpus.at[kept++] = *gpu;
    }
    finding->gpus.count = kept;
    map_free(&mentions);
}

void rule_add_evidence(struct finding *finding, const char *name, double value)
{
    ARRAY_PUSH(finding->evidence, (struct evidence){name, value});
}

void rule_name_gpus(const struct result *result, struct finding *finding)
{
    enum { NAMED_MAX = 8 };
    size_t count = finding->gpus.count;

    buffer_printf(&finding->message, "GPU%s", count > 1 ? "s" : "");
    for (size_t i = 0; i < MIN(count, NAMED_MAX); i++) {
        const char *separator = i + 1 == count ? " and" : ",";
        buffer_printf(&finding->message, "%s %s", i > 0 ? separator : "",
                      result_gpu_name(result, &finding->gpus.at[i]->device).text);
    }
    if (count > NAMED_MAX)
        buffer_printf(&finding->message, " and %zu more", count - NAMED_MAX);
}
