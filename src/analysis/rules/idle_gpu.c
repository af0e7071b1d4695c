/* Rules about GPUs that did no work at all. */
#include <math.h>

#include "analysis/rules/rule.h"

#define IDLE_PERCENT 5.0
#define SHORTEST_IDLE_JOB (2 * SECOND)
#define SHORTEST_IDLE_LOG (10 * SECOND)

static bool was_never_used(const struct rule_context *context, const struct device_result *gpu)
{
    return gpu->device.kind == DEVICE_GPU && gpu->given &&
           !context->processes->worked_on[gpu->device.id] &&
           !result_busy(context->result, gpu->device.id) &&
           device_result_mean(gpu, METRIC_UTIL) < IDLE_PERCENT &&
           device_result_max(gpu, METRIC_UTIL) < 10 * IDLE_PERCENT;
}

void rule_idle_gpu(struct rule_context *context)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);
    int given = 0;

    if (context->processes->list.count == 0 && result_duration(result) < SHORTEST_IDLE_JOB)
        return;
    FOR_EACH(gpu, result->telemetry.devices) {
        given += (*gpu)->given;
        if (!was_never_used(context, *gpu))
            continue;
        ARRAY_PUSH(finding.gpus, *gpu);
        add_saturating(&finding.lost_time, result_gpu_time(result, *gpu));
        finding.lost_joules +=
            isnan((*gpu)->energy.joules) || (*gpu)->shared ? 0 : (*gpu)->energy.joules;
    }
    int idle = (int)finding.gpus.count;
    if (idle == 0)
        return;
    rule_name_gpus(result, &finding);
    buffer_printf(&finding.message, " %s given to the job and never used: %d of its %d.",
                  idle > 1 ? "were" : "was", idle, given);
    if (idle == given)
        buffer_add_text(
            &finding.fix,
            "Check that the program can see a GPU and was built to use one, or ask for none.");
    else
        buffer_printf(&finding.fix,
                      "Ask for %d, or start a process for each GPU as: gpuwhy bind -- PROGRAM",
                      given - idle);
    rule_add_evidence(&finding, "idle_gpus", idle);
    rule_add_evidence(&finding, "given_gpus", given);
    rule_fire(context, &finding);
}

/* A log does not say which GPUs its job was given, so an idle one may be no fault. */
void rule_idle_gpu_in_log(struct rule_context *context)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);
    bool any_worked = false;

    FOR_EACH(gpu, result->telemetry.devices)
        any_worked |= (*gpu)->history.active.start != 0;
    if (!any_worked || result->is_snapshot || result_duration(result) < SHORTEST_IDLE_LOG)
        return;
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->whole_host && (*gpu)->device.kind == DEVICE_GPU &&
            device_result_max(*gpu, METRIC_UTIL) < IDLE_PERCENT &&
            !rule_is_explained(context, *gpu))
            rule_add_idle_gpu(&finding, *gpu, clock_seconds(result_duration(result)));
    }
    if (finding.gpus.count == 0)
        return;
    rule_name_gpus(result, &finding);
    buffer_add_text(&finding.message, " did nothing from start to end, while another worked.");
    buffer_add_text(&finding.fix, "If the job was meant to use them all, start a process for each "
                                  "as: gpuwhy bind -- PROGRAM");
    rule_add_evidence(&finding, "idle_gpus", (double)finding.gpus.count);
    rule_fire(context, &finding);
}
