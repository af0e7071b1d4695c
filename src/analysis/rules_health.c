/* Rules about the GPUs themselves: faults, throttling and memory. */
#include <math.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/text.h"
#include "base/units.h"

#define HARMED_SHARE 0.05
#define CAPPED_SHARE 0.25
#define CAPPED_CLOCK 0.8 /* of the highest that was seen */
#define FULL_MEMORY 0.95

/* NVIDIA's Xids for a program's own bad access, or for the clean-up after it. */
static bool is_the_programs_fault(const struct note *note)
{
    const char *number = strstr(note->text, "Xid ");
    long xid = number ? strtol(number + strlen("Xid "), NULL, 10) : 0;

    return xid == 13 || xid == 31 || xid == 43 || xid == 45;
}

static double memory_errors(const struct device_summary *gpu)
{
    const struct stats *errors = gpu->stats[METRIC_ECC_UNCORRECTED];
    return errors ? (double)errors->max : 0;
}

static void hardware_error(struct summary *summary)
{
    enum { TOLD_MAX = 3 };
    struct finding *finding = NULL;
    double events = 0, errors = 0;
    bool only_programs = true;

    FOR_EACH(note, summary->notes) {
        const struct device_summary *gpu =
            (size_t)note->device < summary->by_id.count ? summary->by_id.at[note->device] : NULL;
        if (!gpu || !gpu->in_job ||
            !(text_equal(note->code, "xid") || text_equal(note->code, "gpu-lost")))
            continue;
        finding = finding ? finding : finding_add(summary, "hardware-error", SEVERITY_ERROR);
        finding_add_gpu(finding, gpu);
        only_programs &= is_the_programs_fault(note);
        if (events++ < TOLD_MAX)
            buffer_printf(&finding->message, "%s%s%s%s", finding->message.size ? " " : "",
                          summary->hosts > 1 ? gpu->device.host : "",
                          summary->hosts > 1 ? ": " : "", note->text);
    }
    FOR_EACH(gpu, summary->devices) {
        if (!(*gpu)->in_job || memory_errors(*gpu) <= 0)
            continue;
        finding = finding ? finding : finding_add(summary, "hardware-error", SEVERITY_ERROR);
        finding_add_gpu(finding, *gpu);
        if (finding->gpus.count <= TOLD_MAX)
            buffer_printf(&finding->message, "%sGPU %s has had %.0f uncorrected memory errors.",
                          finding->message.size ? " " : "",
                          summary_gpu_name(summary, &(*gpu)->device).text, memory_errors(*gpu));
        errors += memory_errors(*gpu);
    }
    if (!finding)
        return;
    buffer_add_text(
        &finding->fix,
        only_programs && errors == 0
            ? "That Xid is usually the program's own bad access. Run it under compute-sanitizer."
            : "Do not trust this run's results. Avoid the node, and send its administrator "
              "the output of nvidia-bug-report.sh.");
    finding_show(finding, "events", events);
    finding_show(finding, "uncorrected_errors", errors);
}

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

/* Its restraint is NULL if there was none to speak of. */
static struct slowdown find_slowdown(const struct device_summary *gpu)
{
    struct slowdown harmed = measure(gpu, &gpu->course.harmed),
                    capped = measure(gpu, &gpu->course.capped);

    if (harmed.share >= HARMED_SHARE)
        return harmed;
    return capped.share >= CAPPED_SHARE && capped.clock <= CAPPED_CLOCK ? capped
                                                                        : (struct slowdown){0};
}

enum brake { BRAKE_HEAT, BRAKE_PROTECTION, BRAKE_POWER_LIMIT, BRAKES };

/* Of a GPU that was slowed. */
static enum brake find_brake(const struct device_summary *gpu)
{
    if (find_slowdown(gpu).restraint == &gpu->course.capped)
        return BRAKE_POWER_LIMIT;
    return gpu->stats[METRIC_THROTTLE]->bits &
                   (THROTTLE_SOFTWARE_THERMAL | THROTTLE_HARDWARE_THERMAL)
               ? BRAKE_HEAT
               : BRAKE_PROTECTION;
}

static void explain_throttling(struct summary *summary, struct finding *finding,
                               const struct device_summary *worst)
{
    struct slowdown slowdown = find_slowdown(worst);
    bool capped = find_brake(worst) == BRAKE_POWER_LIMIT, hot = find_brake(worst) == BRAKE_HEAT;

    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message, " %s slowed by %s for %s%.0f%% of the time",
                  finding->gpus.count > 1 ? "were" : "was",
                  capped ? "the power limit"
                  : hot  ? "heat"
                         : "the hardware's own protection",
                  finding->gpus.count > 1 ? "up to " : "", 100 * slowdown.share);
    if (slowdown.clock < 0.99)
        buffer_printf(&finding->message, ", to %.0f%% of the highest clock seen",
                      100 * slowdown.clock);
    if (hot && worst->stats[METRIC_TEMP])
        buffer_printf(&finding->message, ", at up to %.0f C", summary_max(worst, METRIC_TEMP));
    buffer_add_char(&finding->message, '.');
    buffer_add_text(
        &finding->fix,
        capped ? "See whether the limit was lowered: nvidia-smi -q -d POWER. Raising it takes root."
        : hot  ? "Have the fans and the airflow checked, or move to another node."
               : "Have the power supply and the cooling checked, or move to another node.");
    finding->when = capped ? worst->course.capped.when : worst->course.harmed.when;
    finding_show(finding, "throttled_pct", 100 * slowdown.share);
    finding_show(finding, "clock_pct", 100 * slowdown.clock);
}

static void throttled(struct summary *summary, enum brake brake)
{
    struct finding *finding = NULL;
    const struct device_summary *worst = NULL;

    FOR_EACH(gpu, summary->devices) {
        struct slowdown slowdown = find_slowdown(*gpu);
        if (!(*gpu)->in_job || !slowdown.restraint || find_brake(*gpu) != brake)
            continue;
        finding = finding ? finding : finding_add(summary, "throttled", SEVERITY_WARNING);
        finding_add_idleness(finding, *gpu,
                             clock_seconds(summary_duration(summary)) * slowdown.share *
                                 fmax(1 - slowdown.clock, 0));
        worst = !worst || slowdown.share > find_slowdown(worst).share ? *gpu : worst;
    }
    if (finding)
        explain_throttling(summary, finding, worst);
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
    hardware_error(summary);
    for (enum brake brake = 0; brake < BRAKES; brake++)
        throttled(summary, brake);
    memory_pressure(summary);
}
