/* The rule about a Spark job whose driver works alone, between stages. */
#include "analysis/result/driver.h"
#include "analysis/rules/traced_gpus.h"
#include "base/units.h"

#define SHORTEST_ALONE 3.0 /* seconds */

void rule_serial_driver(struct rule_context *context)
{
    const struct result *result = context->result;
    const struct overlap *overlap = &result->sampled_overlaps.whole;
    struct finding finding = rule_new_finding(context);
    double alone = driver_seconds_alone(result),
           idle_percent = 100 * overlap->none_busy / overlap->seconds;

    if (alone < SHORTEST_ALONE)
        return;
    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job)
            rule_add_idle_gpu(&finding, *gpu, alone);
    }
    finding.cause = CAUSE_HOST_CODE;
    buffer_printf(&finding.message, "No GPU worked for %.0f%% of the time, %s, for about %s.",
                  idle_percent, driver_words(result),
                  units_duration((int64_t)(alone * SECOND)).text);
    if (traced_name_places(&finding, &result->accounts.sampled.driver, " It was in "))
        buffer_add_char(&finding.message, '.');
    buffer_printf(&finding.fix,
                  "Move that to the executors, or do it while a stage runs. That would save "
                  "at most %.0f%% of the time. More GPUs cannot shorten it.",
                  100 * alone / overlap->seconds);
    rule_add_evidence(&finding, "driver_s", alone);
    rule_add_evidence(&finding, "no_gpu_busy_pct", idle_percent);
    rule_add_evidence(&finding, "driver_cpu_s", result->driver_cpu.driver);
    rule_add_evidence(&finding, "executor_cpu_s", result->driver_cpu.busiest_executor);
    rule_fire(context, &finding);
}
