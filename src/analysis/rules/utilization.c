/* Rules about GPUs whose sampled utilization is low. They need no trace, so they apply to any log.
 */
#include <math.h>

#include "analysis/rules/sampled_host.h"
#include "analysis/rules/traced_gpus.h"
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

static struct interval whole_run(const struct result *result)
{
    if (result->telemetry.start == UNKNOWN)
        return (struct interval){0};
    return (struct interval){MAX(result->telemetry.start, result->telemetry.runs.command.start),
                             MIN(result->telemetry.end, result->telemetry.runs.command.end)};
}

/* From the start of the run, or of the GPU's samples, to its first work. */
static struct interval lead_in(const struct result *result, const struct device_result *gpu)
{
    return (struct interval){MAX(whole_run(result).start, gpu->history.first_time),
                             gpu->history.active.start};
}

static bool started_slowly(const struct result *result, const struct device_result *gpu)
{
    struct interval lead = lead_in(result, gpu), run = whole_run(result);

    /* With monitor --pid, the job's start was not seen. */
    return needs_trust_utilization(gpu) && !result->is_snapshot &&
           (gpu->whole_host || result_subject(result)->mode != JOB_MONITOR ||
            result_subject(result)->allocation) &&
           lead.end - lead.start >= SHORTEST_SLOW_START &&
           gpu->history.lead_seconds >= SAMPLED_SHARE * clock_seconds(lead.end - lead.start) &&
           (double)(lead.end - lead.start) >= SLOW_START_SHARE * (double)(run.end - run.start);
}

void rule_slow_start(struct rule_context *context)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);

    FOR_EACH(gpu, result->telemetry.devices) {
        struct interval lead = lead_in(result, *gpu);
        if (!started_slowly(result, *gpu) || rule_is_explained(context, *gpu))
            continue;
        rule_add_idle_gpu(&finding, *gpu, clock_seconds(lead.end - lead.start));
        finding.when = !finding.when.end || lead.end < finding.when.end ? lead : finding.when;
    }
    if (finding.gpus.count == 0)
        return;
    int64_t wait = finding.when.end - finding.when.start;
    rule_name_gpus(result, &finding);
    buffer_printf(&finding.message, " had no work for the first %s of %s.",
                  units_duration(wait).text, units_duration(result_duration(result)).text);
    if (result->accounts.sampled.before_work.untraced_share < 0.5 &&
        traced_name_places(&finding, &result->accounts.sampled.before_work, " The host was in "))
        buffer_add_char(&finding.message, '.');
    buffer_add_text(&finding.fix, "Do that start-up once and keep its result, or do it in a job "
                                  "that has no GPU.");
    rule_add_evidence(&finding, "idle_start_s", clock_seconds(wait));
    finding.emphasis = rule_start_up_emphasis(result);
    rule_fire(context, &finding);
}

/* When the job's first process came to the GPU, or TIME_MAX if none did. Where no process is
 * listed, memory that is in use throughout shows that one was there from the start. */
static int64_t held_since(const struct device_result *gpu)
{
    int64_t since = TIME_MAX;

    FOR_EACH(process, gpu->processes) {
        if (!process->service && (gpu->whole_host || process->owner == OWNER_JOB))
            since = MIN(since, process->since);
    }
    return gpu->processes.count == 0 && device_result_min(gpu, METRIC_MEM_USED) >= 2 * GIB ? 0
                                                                                           : since;
}

struct use {
    double seconds; /* for which a GPU is judged */
    double busy;    /* of those seconds */
};

/* The time that `stalled` and `periodic-stall` have blamed is not judged again. */
static struct use without_stalls(const struct result *result, const struct device_result *gpu,
                                 struct interval span, struct use use)
{
    struct downtime stalled = trends_downtime(&result->trends, gpu->device.id, span);

    return (struct use){use.seconds - stalled.seconds,
                        use.busy - MIN(stalled.busy_seconds, use.busy)};
}

/* A live view's window may begin before the job that is on the GPU now. */
static struct use use_while_held(const struct result *result, const struct device_result *gpu)
{
    struct interval run = whole_run(result);
    int64_t since = held_since(gpu), from = result->is_snapshot ? MAX(since, run.start) : run.start;

    if (since == TIME_MAX)
        return (struct use){0};
    int64_t end = run.end - result->telemetry.runs.paused;
    double busy = clock_seconds(end - run.start) * device_result_mean(gpu, METRIC_UTIL) / 100;
    return without_stalls(result, gpu, run, (struct use){clock_seconds(end - from), busy});
}

/* A command's GPU counts until the command ends. In a log, nothing says that the job was still
 * there after its last work. The time before its first work is for rule_slow_start(). */
static struct use find_use(const struct result *result, const struct device_result *gpu)
{
    const struct utilization_history *history = &gpu->history;
    struct interval run = whole_run(result);

    if (!history->active.start || result->is_snapshot)
        return use_while_held(result, gpu);
    if (gpu->whole_host)
        return without_stalls(result, gpu, history->active,
                              (struct use){history->active_seconds, history->active_busy_seconds});
    return without_stalls(
        result, gpu, run,
        (struct use){history->seconds - clock_seconds(result->telemetry.end - run.end),
                     history->busy_seconds});
}

/* A live view's minute may be all one dip, or what is left beside a stall. */
static bool is_judged_by_trends(const struct result *result, const struct device_result *gpu)
{
    return result->is_live && trends_has_downtime(&result->trends, gpu->device.id);
}

static bool is_underused(const struct rule_context *context, const struct device_result *gpu)
{
    struct use use = find_use(context->result, gpu);

    return gpu->device.kind == DEVICE_GPU && needs_trust_utilization(gpu) &&
           use.busy < LOW_UTILIZATION * use.seconds &&
           use.seconds >= (gpu->whole_host ? SHORTEST_LOG : SHORTEST_JOB) &&
           !rule_is_explained(context, gpu) && !is_judged_by_trends(context->result, gpu);
}

/* Adds the underused GPUs, and begins the message: "GPU 0 was busy only 20% of the time, over 9 s".
 * If there are none, returns false and leaves the finding empty. */
static bool add_underused_gpus(const struct rule_context *context, struct finding *finding)
{
    struct use all = {0};

    FOR_EACH(gpu, context->result->telemetry.devices) {
        if (!is_underused(context, *gpu))
            continue;
        struct use use = find_use(context->result, *gpu);
        rule_add_idle_gpu(finding, *gpu, use.seconds - use.busy);
        all = (struct use){all.seconds + use.seconds, all.busy + use.busy};
    }
    if (finding->gpus.count == 0)
        return false;
    double percent = 100 * all.busy / all.seconds;
    double seconds = fmin(all.seconds / (double)finding->gpus.count, 4e9);
    rule_name_gpus(context->result, finding);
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

static struct cpu_load find_cpu_load(const struct result *result)
{
    double percents = 0, hosts = 0, gpus = 0;
    double ranks =
        (double)result->telemetry.jobs.count / (double)MAX(result->telemetry.runs.list.count, 1);

    FOR_EACH(slot, result->telemetry.devices) {
        bool is_host = (*slot)->device.kind == DEVICE_HOST && (*slot)->stats[METRIC_CPU];
        hosts += is_host;
        percents += is_host ? device_result_mean(*slot, METRIC_CPU) : 0;
        gpus += (*slot)->in_job;
    }
    return (struct cpu_load){result->telemetry.runs.usage.cores / fmin(gpus, ranks),
                             percents / hosts};
}

static void add_cpu_evidence(struct finding *finding, struct cpu_load load)
{
    rule_add_evidence(finding, "job_cpu_cores", load.job_cores);
    rule_add_evidence(finding, "host_cpu_pct", load.host_percent);
}

/* The part of its PCIe link that the busier direction took. */
static double link_share(const struct device_result *gpu)
{
    double lane = 0.25e9 * pow(2, device_result_max(gpu, METRIC_PCIE_GEN) - 1);

    return fmax(device_result_mean(gpu, METRIC_PCIE_RX), device_result_mean(gpu, METRIC_PCIE_TX)) /
           (lane * device_result_max(gpu, METRIC_PCIE_WIDTH));
}

void rule_busy_link(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    double share = NAN;

    FOR_EACH(gpu, context->result->telemetry.devices) {
        if (is_underused(context, *gpu))
            share = fmax(share, link_share(*gpu));
    }
    if (!isfinite(share) || share < BUSY_LINK || !add_underused_gpus(context, &finding))
        return;
    buffer_printf(&finding.message, ", while the PCIe link ran at %.0f%% of its speed.",
                  100 * share);
    buffer_add_text(&finding.fix, "Keep data on the GPU between kernels, or send less of it.");
    rule_add_evidence(&finding, "link_pct", 100 * share);
    add_cpu_evidence(&finding, find_cpu_load(context->result));
    rule_fire(context, &finding);
}

/* Samples show that a GPU waits, and not for what, so any fix would be a guess. */
static const char *next_step(const struct result *result)
{
    return result_traced_gpus(result) > 0
               ? "See the account for what the GPU waits for."
               : "Run it under gpuwhy profile, to see what the GPU waits for.";
}

void rule_cpu_bound(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    struct cpu_load load = find_cpu_load(context->result);
    bool busy = isnan(load.job_cores) ? load.host_percent >= BUSY_HOST_PERCENT
                                      : load.job_cores >= BUSY_CORE;

    if (!busy || !add_underused_gpus(context, &finding))
        return;
    if (isnan(load.job_cores))
        buffer_printf(&finding.message, ", while the host's CPUs were %.0f%% busy.",
                      load.host_percent);
    else
        buffer_printf(&finding.message, ", while %s kept %.1f cores busy.",
                      context->result->telemetry.jobs.count > 1 ? "each rank" : "the job",
                      load.job_cores);
    if (!sampled_host_explain(context, &finding))
        buffer_printf(&finding.fix, "The host may set the pace, or only spin while it waits. %s",
                      next_step(context->result));
    add_cpu_evidence(&finding, load);
    rule_fire(context, &finding);
}

void rule_low_utilization(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    struct cpu_load load = find_cpu_load(context->result);

    if (!add_underused_gpus(context, &finding))
        return;
    if (load.job_cores < BUSY_CORE && context->result->accounts.sampled.idle.count == 0)
        buffer_add_text(
            &finding.message,
            ", and the job's CPU use was low too, as when it waits for a disk or the network");
    buffer_add_char(&finding.message, '.');
    if (!sampled_host_explain(context, &finding))
        buffer_add_text(&finding.fix, next_step(context->result));
    add_cpu_evidence(&finding, load);
    rule_fire(context, &finding);
}
