/* Rules that need only samples, so they apply to any log. */
#include <math.h>

#include "analysis/summary.h"
#include "base/units.h"

#define LOW_USE 0.5
#define SHORTEST_JOB 5.0 /* seconds */
#define SHORTEST_LOG 10.0
#define SLOW_START_SHARE 0.2
#define SHORTEST_SLOW_START (3 * SECOND)
#define WATCHED_SHARE 0.75 /* of a slow start */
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

    return summary_can_judge_use(gpu) && !summary->is_a_moment &&
           lead.end - lead.start >= SHORTEST_SLOW_START &&
           gpu->course.lead_seconds >= WATCHED_SHARE * clock_seconds(lead.end - lead.start) &&
           (double)(lead.end - lead.start) >= SLOW_START_SHARE * (double)(run.end - run.start);
}

static void slow_start(struct summary *summary)
{
    struct finding *finding = NULL;

    FOR_EACH(gpu, summary->devices) {
        struct interval lead = lead_in(summary, *gpu);
        if (!started_slowly(summary, *gpu) || finding_covers(summary, "imbalance", *gpu))
            continue;
        finding = finding ? finding : finding_add(summary, "slow-start", SEVERITY_WARNING);
        finding_add_idleness(finding, *gpu, clock_seconds(lead.end - lead.start));
        finding->when = !finding->when.end || lead.end < finding->when.end ? lead : finding->when;
    }
    if (!finding)
        return;
    int64_t wait = finding->when.end - finding->when.start;
    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message, " had no work for the first %s of %s.",
                  units_duration(wait).text, units_duration(summary_duration(summary)).text);
    buffer_add_text(&finding->fix,
                    "Prepare the data in a job that has no GPU, cache what is compiled or "
                    "downloaded, and load from a local disk.");
    finding_show(finding, "idle_start_s", clock_seconds(wait));
}

/* TIME_MAX if nobody holds it. */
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
    double seconds, busy;
};

/* A moment may begin before the job that is on the GPU now. */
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
 * there after its last work. Either way, the time before its first is slow_start()'s. */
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

static bool is_underused(const struct summary *summary, const struct device_summary *gpu)
{
    struct use use = find_use(summary, gpu);

    return gpu->device.kind == DEVICE_GPU && summary_can_judge_use(gpu) &&
           use.busy < LOW_USE * use.seconds &&
           use.seconds >= (gpu->unconditional ? SHORTEST_LOG : SHORTEST_JOB) &&
           !finding_explains(summary, gpu);
}

/* The part of its PCIe link that the busier direction took. */
static double link_share(const struct device_summary *gpu)
{
    double lane = 0.25e9 * pow(2, summary_max(gpu, METRIC_PCIE_GEN) - 1);

    return fmax(summary_mean(gpu, METRIC_PCIE_RX), summary_mean(gpu, METRIC_PCIE_TX)) /
           (lane * summary_max(gpu, METRIC_PCIE_WIDTH));
}

/* NaN where unknown. */
struct suspects {
    double link;
    double host_percent; /* the mean of the hosts' */
    double cores;        /* that the job kept busy for each of its GPUs */
};

static struct suspects find_suspects(const struct summary *summary, const struct finding *finding)
{
    double link = NAN, percents = 0, hosts = 0, gpus = 0;
    double ranks = (double)summary->jobs.count / (double)MAX(summary->runs.list.count, 1);

    FOR_EACH(gpu, finding->gpus)
        link = fmax(link, link_share(*gpu));
    FOR_EACH(slot, summary->devices) {
        bool is_host = (*slot)->device.kind == DEVICE_HOST && (*slot)->stats[METRIC_CPU];
        hosts += is_host;
        percents += is_host ? summary_mean(*slot, METRIC_CPU) : 0;
        gpus += (*slot)->in_job;
    }
    return (struct suspects){link, percents / hosts, summary->runs.usage.cores / fmin(gpus, ranks)};
}

/* The most specific cause that there is evidence for names the finding. */
static void explain_low_use(const struct summary *summary, struct finding *finding)
{
    struct suspects suspects = find_suspects(summary, finding);

    if (suspects.link >= BUSY_LINK && isfinite(suspects.link)) {
        finding->id = "transfer-bound";
        buffer_printf(&finding->message, ", while the PCIe link ran at %.0f%% of its speed.",
                      100 * suspects.link);
        buffer_add_text(&finding->fix, "Keep data on the GPU between kernels, or send less of it.");
        finding_show(finding, "link_pct", 100 * suspects.link);
    } else if (suspects.cores >= BUSY_CORE ||
               (isnan(suspects.cores) && suspects.host_percent >= BUSY_HOST_PERCENT)) {
        finding->id = "cpu-bound";
        if (isnan(suspects.cores))
            buffer_printf(&finding->message, ", while the host's CPUs were %.0f%% busy.",
                          suspects.host_percent);
        else
            buffer_printf(&finding->message, ", while %s kept %.1f cores busy.",
                          summary->jobs.count > 1 ? "each rank" : "the job", suspects.cores);
        buffer_add_text(
            &finding->fix,
            "Move the host's work onto more cores, with more data-loading workers and "
            "a larger --cpus-per-task, or onto the GPU. gpuwhy profile shows what it is.");
    } else {
        buffer_add_text(&finding->message, isnan(suspects.cores)
                                               ? "."
                                               : ", and the job's CPU use was low too, as when it "
                                                 "waits for a disk or the network.");
        buffer_add_text(&finding->fix,
                        "Use larger batches and load data ahead of time, or ask for a smaller GPU. "
                        "gpuwhy profile shows what it waits for.");
    }
    finding_show(finding, "job_cpu_cores", suspects.cores);
    finding_show(finding, "host_cpu_pct", suspects.host_percent);
}

static void low_utilization(struct summary *summary)
{
    struct finding *finding = NULL;
    struct use all = {0};

    FOR_EACH(gpu, summary->devices) {
        if (!is_underused(summary, *gpu))
            continue;
        struct use use = find_use(summary, *gpu);
        finding = finding ? finding : finding_add(summary, "low-utilization", SEVERITY_WARNING);
        finding_add_idleness(finding, *gpu, use.seconds - use.busy);
        all = (struct use){all.seconds + use.seconds, all.busy + use.busy};
    }
    if (!finding)
        return;
    finding_name_gpus(summary, finding);
    buffer_printf(
        &finding->message, " %s busy only %.0f%% of the time, over %s",
        finding->gpus.count > 1 ? "were" : "was", 100 * all.busy / all.seconds,
        units_duration((int64_t)(1e9 * fmin(all.seconds / (double)finding->gpus.count, 4e9))).text);
    finding_show(finding, "busy_pct", 100 * all.busy / all.seconds);
    explain_low_use(summary, finding);
}

void rules_of_use(struct summary *summary)
{
    low_utilization(summary);
    slow_start(summary);
}
