/* Rules about GPUs whose sampled utilization is low. They need no trace, so they apply to any log.
 */
#include <math.h>

#include "analysis/rules/rule.h"
#include "base/units.h"

#define LOW_UTILIZATION 0.5
#define SHORTEST_JOB 5.0 /* seconds */
#define SHORTEST_LOG 10.0
#define SLOW_START_SHARE 0.2
#define SHORTEST_SLOW_START (3 * SECOND)
#define SAMPLED_SHARE 0.75 /* of a slow start */
#define BUSY_CORE 0.9
#define BUSY_HOST_PERCENT 85.0
#define BUSY_LINK 0.5

static struct interval whole_run(const struct summary *summary)
{
    if (summary->start == UNKNOWN)
        return (struct interval){0};
    return (struct interval){MAX(summary->start, summary->runs.command.start),
                             MIN(summary->end, summary->runs.command.end)};
}

/* From the start of the run, or of the GPU's samples, to its first work. */
static struct interval lead_in(const struct summary *summary, const struct device_summary *gpu)
{
    return (struct interval){MAX(whole_run(summary).start, gpu->course.first_time),
                             gpu->course.active.start};
}

static bool started_slowly(const struct summary *summary, const struct device_summary *gpu)
{
    struct interval lead = lead_in(summary, gpu), run = whole_run(summary);

    return needs_trust_utilization(gpu) && !summary->is_a_moment &&
           lead.end - lead.start >= SHORTEST_SLOW_START &&
           gpu->course.lead_seconds >= SAMPLED_SHARE * clock_seconds(lead.end - lead.start) &&
           (double)(lead.end - lead.start) >= SLOW_START_SHARE * (double)(run.end - run.start);
}

void rule_slow_start(struct rule_context *context)
{
    const struct summary *summary = context->summary;
    struct finding finding = rule_new_finding(context);

    FOR_EACH(gpu, summary->devices) {
        struct interval lead = lead_in(summary, *gpu);
        if (!started_slowly(summary, *gpu) || rule_is_explained(context, *gpu))
            continue;
        rule_add_idle_gpu(&finding, *gpu, clock_seconds(lead.end - lead.start));
        finding.when = !finding.when.end || lead.end < finding.when.end ? lead : finding.when;
    }
    if (finding.gpus.count == 0)
        return;
    int64_t wait = finding.when.end - finding.when.start;
    rule_name_gpus(summary, &finding);
    buffer_printf(&finding.message, " had no work for the first %s of %s.",
                  units_duration(wait).text, units_duration(summary_duration(summary)).text);
    buffer_add_text(&finding.fix,
                    "Prepare the data in a job that has no GPU, cache what is compiled or "
                    "downloaded, and load from a local disk.");
    rule_add_evidence(&finding, "idle_start_s", clock_seconds(wait));
    rule_fire(context, &finding);
}

/* When the job's first process came to the GPU, or TIME_MAX if none did. Where no process is
 * listed, memory that is in use throughout shows that one was there from the start. */
static int64_t held_since(const struct device_summary *gpu)
{
    int64_t since = TIME_MAX;

    FOR_EACH(process, gpu->processes) {
        if (!process->service && (gpu->unconditional || process->owner == OWNER_JOB))
            since = MIN(since, process->since);
    }
    return gpu->processes.count == 0 && summary_min(gpu, METRIC_MEM_USED) >= 2 * GIB ? 0 : since;
}

struct use {
    double seconds; /* for which a GPU is judged */
    double busy;    /* of those seconds */
};

/* A live view's window may begin before the job that is on the GPU now. */
static struct use use_while_held(const struct summary *summary, const struct device_summary *gpu)
{
    struct interval run = whole_run(summary);
    int64_t since = held_since(gpu),
            from = summary->is_a_moment ? MAX(since, run.start) : run.start;

    if (since == TIME_MAX)
        return (struct use){0};
    run.end -= summary->runs.paused;
    return (struct use){clock_seconds(run.end - from),
                        clock_seconds(run.end - run.start) * summary_mean(gpu, METRIC_UTIL) / 100};
}

/* A command's GPU counts until the command ends. In a log, nothing says that the job was still
 * there after its last work. The time before its first work is for rule_slow_start(). */
static struct use find_use(const struct summary *summary, const struct device_summary *gpu)
{
    const struct course *course = &gpu->course;
    struct interval run = whole_run(summary);

    if (!course->active.start || summary->is_a_moment)
        return use_while_held(summary, gpu);
    if (gpu->unconditional)
        return (struct use){course->active_seconds, course->active_busy_seconds};
    return (struct use){course->seconds - clock_seconds(summary->end - run.end),
                        course->busy_seconds};
}

static bool is_underused(const struct rule_context *context, const struct device_summary *gpu)
{
    struct use use = find_use(context->summary, gpu);

    return gpu->device.kind == DEVICE_GPU && needs_trust_utilization(gpu) &&
           use.busy < LOW_UTILIZATION * use.seconds &&
           use.seconds >= (gpu->unconditional ? SHORTEST_LOG : SHORTEST_JOB) &&
           !rule_is_explained(context, gpu);
}

/* Adds the underused GPUs, and begins the message: "GPU 0 was busy only 20% of the time, over 9 s".
 * If there are none, returns false and leaves the finding empty. */
static bool add_underused_gpus(const struct rule_context *context, struct finding *finding)
{
    struct use all = {0};

    FOR_EACH(gpu, context->summary->devices) {
        if (!is_underused(context, *gpu))
            continue;
        struct use use = find_use(context->summary, *gpu);
        rule_add_idle_gpu(finding, *gpu, use.seconds - use.busy);
        all = (struct use){all.seconds + use.seconds, all.busy + use.busy};
    }
    if (finding->gpus.count == 0)
        return false;
    double percent = 100 * all.busy / all.seconds;
    double seconds = fmin(all.seconds / (double)finding->gpus.count, 4e9);
    rule_name_gpus(context->summary, finding);
    buffer_printf(&finding->message, " %s busy only %.0f%% of the time, over %s",
                  finding->gpus.count > 1 ? "were" : "was", percent,
                  units_duration((int64_t)(1e9 * seconds)).text);
    rule_add_evidence(finding, "busy_pct", percent);
    return true;
}

/* NaN where unknown. */
struct cpu_load {
    double job_cores;    /* that the job kept busy for each rank, or each GPU if those are fewer */
    double host_percent; /* the mean over the hosts */
};

static struct cpu_load find_cpu_load(const struct summary *summary)
{
    double percents = 0, hosts = 0, gpus = 0;
    double ranks = (double)summary->jobs.count / (double)MAX(summary->runs.list.count, 1);

    FOR_EACH(slot, summary->devices) {
        bool is_host = (*slot)->device.kind == DEVICE_HOST && (*slot)->stats[METRIC_CPU];
        hosts += is_host;
        percents += is_host ? summary_mean(*slot, METRIC_CPU) : 0;
        gpus += (*slot)->in_job;
    }
    return (struct cpu_load){summary->runs.usage.cores / fmin(gpus, ranks), percents / hosts};
}

static void add_cpu_evidence(struct finding *finding, struct cpu_load load)
{
    rule_add_evidence(finding, "job_cpu_cores", load.job_cores);
    rule_add_evidence(finding, "host_cpu_pct", load.host_percent);
}

/* The part of its PCIe link that the busier direction took. */
static double link_share(const struct device_summary *gpu)
{
    double lane = 0.25e9 * pow(2, summary_max(gpu, METRIC_PCIE_GEN) - 1);

    return fmax(summary_mean(gpu, METRIC_PCIE_RX), summary_mean(gpu, METRIC_PCIE_TX)) /
           (lane * summary_max(gpu, METRIC_PCIE_WIDTH));
}

void rule_busy_link(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    double share = NAN;

    FOR_EACH(gpu, context->summary->devices) {
        if (is_underused(context, *gpu))
            share = fmax(share, link_share(*gpu));
    }
    if (!isfinite(share) || share < BUSY_LINK || !add_underused_gpus(context, &finding))
        return;
    buffer_printf(&finding.message, ", while the PCIe link ran at %.0f%% of its speed.",
                  100 * share);
    buffer_add_text(&finding.fix, "Keep data on the GPU between kernels, or send less of it.");
    rule_add_evidence(&finding, "link_pct", 100 * share);
    add_cpu_evidence(&finding, find_cpu_load(context->summary));
    rule_fire(context, &finding);
}

void rule_cpu_bound(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    struct cpu_load load = find_cpu_load(context->summary);
    bool busy = isnan(load.job_cores) ? load.host_percent >= BUSY_HOST_PERCENT
                                      : load.job_cores >= BUSY_CORE;

    if (!busy || !add_underused_gpus(context, &finding))
        return;
    if (isnan(load.job_cores))
        buffer_printf(&finding.message, ", while the host's CPUs were %.0f%% busy.",
                      load.host_percent);
    else
        buffer_printf(&finding.message, ", while %s kept %.1f cores busy.",
                      context->summary->jobs.count > 1 ? "each rank" : "the job", load.job_cores);
    buffer_add_text(&finding.fix,
                    "Move the host's work onto more cores, with more data-loading workers and "
                    "a larger --cpus-per-task, or onto the GPU. gpuwhy profile shows what it is.");
    add_cpu_evidence(&finding, load);
    rule_fire(context, &finding);
}

void rule_low_utilization(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    struct cpu_load load = find_cpu_load(context->summary);

    if (!add_underused_gpus(context, &finding))
        return;
    if (load.job_cores < BUSY_CORE)
        buffer_add_text(
            &finding.message,
            ", and the job's CPU use was low too, as when it waits for a disk or the network");
    buffer_add_char(&finding.message, '.');
    buffer_add_text(&finding.fix,
                    "Use larger batches and load data ahead of time, or ask for a smaller GPU. "
                    "gpuwhy profile shows what it waits for.");
    add_cpu_evidence(&finding, load);
    rule_fire(context, &finding);
}
