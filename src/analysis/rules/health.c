/* Rules about the GPUs themselves: throttling and memory. */
#include <math.h>

#include "analysis/rules/rule.h"
#include "base/units.h"

/* Shares of the samples. */
#define HARMFUL_SHARE 0.05
#define CAPPED_SHARE 0.25
#define LOW_CLOCK_SHARE 0.25 /* of those in which the GPU was busy */

#define CAPPED_CLOCK 0.8     /* of the highest clock seen */
#define CAPPED_LOW_CLOCK 0.3 /* of the maximum; a card of low power may sustain little more */
#define AT_THE_LIMIT 0.85    /* of the power limit */
#define SHORTEST_LOW_CLOCK (3 * SECOND)
#define FULL_MEMORY 0.95

enum throttling {
    THROTTLING_HEAT,
    THROTTLING_PROTECTION,
    THROTTLING_POWER_LIMIT,
    THROTTLING_LOW_CLOCK,
    THROTTLINGS
};

static const struct {
    const char *name, *fix;
} causes[THROTTLINGS] = {
    [THROTTLING_HEAT] = {"heat", "Have the fans and the airflow checked, or move to another node."},
    [THROTTLING_PROTECTION] =
        {"the hardware's own protection",
         "Have the power supply and the cooling checked, or move to another node."},
    [THROTTLING_POWER_LIMIT] =
        {"the power limit", "See whether the limit was lowered: nvidia-smi -q -d POWER. Raising it "
                            "takes root."},
    [THROTTLING_LOW_CLOCK] =
        {"a low clock, though busy,",
         "See whether the clock was locked or the power limit lowered: nvidia-smi "
         "-q -d CLOCK,POWER. If neither was, the GPU is stuck: have the machine "
         "powered off and on."},
};

struct slowdown {
    const struct throttle_stats
        *samples; /* in which the GPU was slowed; NULL if too few to report */
    enum throttling cause;
    double share; /* of all its samples */
    double clock; /* the mean in those samples, as a share of the highest; NaN if unknown */
};

/* A slowdown for which the driver gave a throttle reason. */
static struct slowdown measure(const struct device_result *gpu,
                               const struct throttle_stats *samples, enum throttling cause)
{
    const struct series_stats *reasons = gpu->stats[METRIC_THROTTLE];

    return (struct slowdown){
        samples, cause, reasons ? (double)samples->count / (double)reasons->count : 0,
        samples->clocks / (double)samples->clocked / device_result_max(gpu, METRIC_SM_CLOCK)};
}

/* The driver may give no reason, and a clock that is always low is also the highest seen. So this
 * compares with the maximum clock. */
static struct slowdown measure_low_clock(const struct device_result *gpu, bool at_power_limit)
{
    const struct throttle_stats *low = &gpu->history.low_clock;
    double clock = low->clocks / (double)low->clocked / (double)gpu->history.best_clock;

    if ((double)low->count < LOW_CLOCK_SHARE * (double)gpu->history.loaded_samples ||
        low->when.end - low->when.start < SHORTEST_LOW_CLOCK ||
        (at_power_limit && clock > CAPPED_LOW_CLOCK))
        return (struct slowdown){0};
    return (struct slowdown){low, at_power_limit ? THROTTLING_POWER_LIMIT : THROTTLING_LOW_CLOCK,
                             (double)low->count / (double)gpu->stats[METRIC_SM_CLOCK]->count,
                             clock};
}

static struct slowdown find_slowdown(const struct device_result *gpu)
{
    const struct series_stats *reasons = gpu->stats[METRIC_THROTTLE];
    bool hot = reasons && reasons->bits & (THROTTLE_SOFTWARE_THERMAL | THROTTLE_HARDWARE_THERMAL);
    struct slowdown harmful =
        measure(gpu, &gpu->history.harmful, hot ? THROTTLING_HEAT : THROTTLING_PROTECTION);
    struct slowdown power_capped = measure(gpu, &gpu->history.power_capped, THROTTLING_POWER_LIMIT);
    bool at_power_limit = power_capped.share >= CAPPED_SHARE ||
                          device_result_mean(gpu, METRIC_POWER) >=
                              AT_THE_LIMIT * device_result_max(gpu, METRIC_POWER_LIMIT);

    if (harmful.share >= HARMFUL_SHARE)
        return harmful;
    if (power_capped.share >= CAPPED_SHARE && power_capped.clock <= CAPPED_CLOCK)
        return power_capped;
    return measure_low_clock(gpu, at_power_limit);
}

static void describe_slowdown(const struct result *result, struct finding *finding,
                              const struct device_result *worst, struct slowdown slowdown)
{
    rule_name_gpus(result, finding);
    buffer_printf(&finding->message, " %s slowed by %s for %s%.0f%% of the time",
                  finding->gpus.count > 1 ? "were" : "was", causes[slowdown.cause].name,
                  finding->gpus.count > 1 ? "up to " : "", 100 * slowdown.share);
    if (slowdown.clock < 0.99)
        buffer_printf(&finding->message, ", to %.0f%% of the %s", 100 * slowdown.clock,
                      slowdown.samples == &worst->history.low_clock ? "maximum clock"
                                                                    : "highest clock seen");
    if (slowdown.cause == THROTTLING_HEAT && worst->stats[METRIC_TEMP])
        buffer_printf(&finding->message, ", at up to %.0f C",
                      device_result_max(worst, METRIC_TEMP));
    buffer_add_char(&finding->message, '.');
    buffer_add_text(&finding->fix, causes[slowdown.cause].fix);
    finding->when = slowdown.samples->when;
    rule_add_evidence(finding, "throttled_pct", 100 * slowdown.share);
    rule_add_evidence(finding, "clock_pct", 100 * slowdown.clock);
}

static void report_slowdowns(struct rule_context *context, enum throttling cause)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);
    const struct device_result *worst = NULL;
    struct slowdown most = {0};

    FOR_EACH(gpu, result->telemetry.devices) {
        struct slowdown slowdown = find_slowdown(*gpu);
        if (!(*gpu)->in_job || !slowdown.samples || slowdown.cause != cause)
            continue;
        rule_add_idle_gpu(&finding, *gpu,
                          clock_seconds(result_gpu_time(result, *gpu)) * slowdown.share *
                              fmax(1 - slowdown.clock, 0));
        if (!worst || slowdown.share > most.share) {
            worst = *gpu;
            most = slowdown;
        }
    }
    if (!worst)
        return;
    describe_slowdown(result, &finding, worst, most);
    rule_fire(context, &finding);
}

/* Each cause has a finding of its own, since each has its own fix. */
void rule_throttled(struct rule_context *context)
{
    for (enum throttling cause = 0; cause < THROTTLINGS; cause++)
        report_slowdowns(context, cause);
}

void rule_memory_pressure(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    double fullest = 0;

    FOR_EACH(gpu, context->result->telemetry.devices) {
        double share = fmax(device_result_max(*gpu, METRIC_MEM_USED) /
                                device_result_max(*gpu, METRIC_MEM_TOTAL),
                            device_result_max(*gpu, METRIC_MEM_USED_PCT) / 100);
        if (!(*gpu)->in_job || !isfinite(share) || share < FULL_MEMORY ||
            rule_is_explained(context, *gpu))
            continue;
        ARRAY_PUSH(finding.gpus, *gpu);
        fullest = fmax(fullest, share);
    }
    if (finding.gpus.count == 0)
        return;
    buffer_add_text(&finding.message, "The memory of ");
    rule_name_gpus(context->result, &finding);
    buffer_printf(&finding.message,
                  " was up to %.1f%% full, so a slightly larger input will not fit.",
                  100 * fullest);
    buffer_add_text(&finding.fix,
                    "Use smaller batches, mixed precision or activation checkpointing. If the "
                    "program reserves memory in advance, as TensorFlow does, this is harmless.");
    rule_add_evidence(&finding, "peak_memory_pct", 100 * fullest);
    rule_fire(context, &finding);
}
