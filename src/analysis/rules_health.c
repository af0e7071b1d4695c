/* Rules about the GPUs themselves: throttling and memory. */
#include <math.h>

#include "analysis/summary.h"
#include "base/units.h"

#define HARMED_SHARE 0.05
#define CAPPED_SHARE 0.25
#define CAPPED_CLOCK 0.8 /* of the highest that was seen */
#define CRAWLING_SHARE 0.25
#define CAPPED_CRAWL 0.3 /* of the best clock. A card of low power may sustain little more. */
#define AT_THE_LIMIT 0.85
#define SHORTEST_CRAWL (3 * SECOND)
#define FULL_MEMORY 0.95

struct slowdown {
    const struct restraint *restraint;
    double share; /* of the samples */
    double clock; /* meanwhile, against the highest; NaN if unknown */
};

static struct slowdown measure(const struct device_summary *gpu, const struct restraint *restraint)
{
    const struct stats *reasons = gpu->stats[METRIC_THROTTLE];

    return (struct slowdown){
        restraint, reasons ? (double)restraint->count / (double)reasons->count : 0,
        restraint->clocks / (double)restraint->clocked / summary_max(gpu, METRIC_SM_CLOCK)};
}

static bool is_at_power_limit(const struct device_summary *gpu)
{
    return measure(gpu, &gpu->course.capped).share >= CAPPED_SHARE ||
           summary_mean(gpu, METRIC_POWER) >= AT_THE_LIMIT * summary_max(gpu, METRIC_POWER_LIMIT);
}

/* The driver may give no reason, and a clock that is always low is also the highest seen. */
static struct slowdown measure_crawl(const struct device_summary *gpu)
{
    const struct restraint *crawling = &gpu->course.crawling;
    double clock = crawling->clocks / (double)crawling->clocked / (double)gpu->course.best_clock;

    if ((double)crawling->count < CRAWLING_SHARE * (double)gpu->course.hard_at_work ||
        crawling->when.end - crawling->when.start < SHORTEST_CRAWL ||
        (is_at_power_limit(gpu) && clock > CAPPED_CRAWL))
        return (struct slowdown){0};
    return (struct slowdown){
        crawling, (double)crawling->count / (double)gpu->stats[METRIC_SM_CLOCK]->count, clock};
}

/* Its restraint is NULL if there was none to speak of. */
static struct slowdown find_slowdown(const struct device_summary *gpu)
{
    struct slowdown harmed = measure(gpu, &gpu->course.harmed),
                    capped = measure(gpu, &gpu->course.capped);

    if (harmed.share >= HARMED_SHARE)
        return harmed;
    return capped.share >= CAPPED_SHARE && capped.clock <= CAPPED_CLOCK ? capped
                                                                        : measure_crawl(gpu);
}

enum brake { BRAKE_HEAT, BRAKE_PROTECTION, BRAKE_POWER_LIMIT, BRAKE_LOW_CLOCK, BRAKES };

static const struct {
    const char *cause, *fix;
} brakes[BRAKES] = {
    [BRAKE_HEAT] = {"heat", "Have the fans and the airflow checked, or move to another node."},
    [BRAKE_PROTECTION] =
        {"the hardware's own protection",
         "Have the power supply and the cooling checked, or move to another node."},
    [BRAKE_POWER_LIMIT] = {"the power limit",
                           "See whether the limit was lowered: nvidia-smi -q -d POWER. Raising it "
                           "takes root."},
    [BRAKE_LOW_CLOCK] = {"a low clock, though busy,",
                         "See whether the clock was locked or the power limit lowered: nvidia-smi "
                         "-q -d CLOCK,POWER. If neither was, the GPU is stuck: have the machine "
                         "powered off and on."},
};

/* Of a GPU that was slowed. */
static enum brake find_brake(const struct device_summary *gpu)
{
    if (find_slowdown(gpu).restraint == &gpu->course.capped)
        return BRAKE_POWER_LIMIT;
    if (find_slowdown(gpu).restraint == &gpu->course.crawling)
        return is_at_power_limit(gpu) ? BRAKE_POWER_LIMIT : BRAKE_LOW_CLOCK;
    return gpu->stats[METRIC_THROTTLE]->bits &
                   (THROTTLE_SOFTWARE_THERMAL | THROTTLE_HARDWARE_THERMAL)
               ? BRAKE_HEAT
               : BRAKE_PROTECTION;
}

static void explain_throttling(struct summary *summary, struct finding *finding,
                               const struct device_summary *worst, struct slowdown slowdown)
{
    enum brake brake = find_brake(worst);

    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message, " %s slowed by %s for %s%.0f%% of the time",
                  finding->gpus.count > 1 ? "were" : "was", brakes[brake].cause,
                  finding->gpus.count > 1 ? "up to " : "", 100 * slowdown.share);
    if (slowdown.clock < 0.99)
        buffer_printf(&finding->message, ", to %.0f%% of the %s", 100 * slowdown.clock,
                      slowdown.restraint == &worst->course.crawling ? "maximum clock"
                                                                    : "highest clock seen");
    if (brake == BRAKE_HEAT && worst->stats[METRIC_TEMP])
        buffer_printf(&finding->message, ", at up to %.0f C", summary_max(worst, METRIC_TEMP));
    buffer_add_char(&finding->message, '.');
    buffer_add_text(&finding->fix, brakes[brake].fix);
    finding->when = slowdown.restraint->when;
    finding_show(finding, "throttled_pct", 100 * slowdown.share);
    finding_show(finding, "clock_pct", 100 * slowdown.clock);
}

static void throttled(struct summary *summary, enum brake brake)
{
    struct finding *finding = NULL;
    const struct device_summary *worst = NULL;
    struct slowdown most = {0};

    FOR_EACH(gpu, summary->devices) {
        struct slowdown slowdown = find_slowdown(*gpu);
        if (!(*gpu)->in_job || !slowdown.restraint || find_brake(*gpu) != brake)
            continue;
        finding = finding ? finding : finding_add(summary, "throttled", SEVERITY_WARNING);
        finding_add_idleness(finding, *gpu,
                             clock_seconds(summary_gpu_time(summary, *gpu)) * slowdown.share *
                                 fmax(1 - slowdown.clock, 0));
        if (!worst || slowdown.share > most.share) {
            worst = *gpu;
            most = slowdown;
        }
    }
    if (worst)
        explain_throttling(summary, finding, worst, most);
}

static void memory_pressure(struct summary *summary)
{
    struct finding *finding = NULL;
    double fullest = 0;

    FOR_EACH(gpu, summary->devices) {
        double share =
            fmax(summary_max(*gpu, METRIC_MEM_USED) / summary_max(*gpu, METRIC_MEM_TOTAL),
                 summary_max(*gpu, METRIC_MEM_USED_PCT) / 100);
        if (!(*gpu)->in_job || !isfinite(share) || share < FULL_MEMORY)
            continue;
        finding = finding ? finding : finding_add(summary, "memory-pressure", SEVERITY_WARNING);
        finding_add_gpu(finding, *gpu);
        fullest = fmax(fullest, share);
    }
    if (!finding)
        return;
    buffer_add_text(&finding->message, "The memory of ");
    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message,
                  " was up to %.1f%% full, so a slightly larger input will not fit.",
                  100 * fullest);
    buffer_add_text(&finding->fix,
                    "Use smaller batches, mixed precision or activation checkpointing. If the "
                    "program reserves memory in advance, as TensorFlow does, this is harmless.");
    finding_show(finding, "peak_memory_pct", 100 * fullest);
}

void rules_of_health(struct summary *summary)
{
    for (enum brake brake = 0; brake < BRAKES; brake++)
        throttled(summary, brake);
    memory_pressure(summary);
}
