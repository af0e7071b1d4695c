/* Rules about which process is on which GPU, and on which cores. */
#include <math.h>
#include <string.h>

#include "analysis/tenancy.h"
#include "base/text.h"
#include "base/units.h"

#define IDLE_PERCENT 5.0
#define SHORTEST_IDLE_JOB (2 * SECOND)
#define SHORTEST_IDLE_LOG (10 * SECOND)

enum { HARMLESS_CROWD = 4, MOMENTS_TRIED = 256 };

#define BIND_ADVICE "Start each process as: gpuwhy bind -- PROGRAM"

static bool is_under_torchrun(const struct summary *summary)
{
    const struct job *job = summary->jobs.at;

    return summary->jobs.count > 0 &&
           (strstr(job->command, "torchrun ") || strstr(job->command, " torch.distributed.") ||
            strstr(job->environment, "LOCAL_RANK="));
}

static const char *bind_advice(const struct summary *summary)
{
    return is_under_torchrun(summary)
               ? "Start it as: torchrun ... --no-python gpuwhy bind python SCRIPT"
               : BIND_ADVICE
               " (with GPU-aware MPI, add --keep-visible: hiding GPUs breaks CUDA IPC)";
}

/* Begins the finding at its first tenant. A process's tenants are neighbours, and a pid may come
 * again on another host. */
static struct finding *blame(struct summary *summary, struct finding *finding, const char *id,
                             enum severity severity, const struct tenant *tenant)
{
    bool known = finding && finding->pids.at[finding->pids.count - 1] == tenant->process->pid &&
                 text_equal(finding->gpus.at[finding->gpus.count - 1]->device.host,
                            tenant->gpu->device.host);

    finding = finding ? finding : finding_add(summary, id, severity);
    finding_add_gpu(finding, tenant->gpu);
    if (!known)
        ARRAY_PUSH(finding->pids, tenant->process->pid);
    return finding;
}

static void name_processes(struct finding *finding)
{
    if (finding->pids.count == 1)
        buffer_printf(&finding->message, "Process %d", finding->pids.at[0]);
    else
        buffer_printf(&finding->message, "%zu processes", finding->pids.count);
    finding_show(finding, "processes", (double)finding->pids.count);
}

static void stray_context(struct summary *summary, const struct tenancy *tenancy)
{
    struct finding *finding = NULL;
    double bytes = 0;

    FOR_EACH(tenant, tenancy->tenants) {
        if (tenant->stray) {
            finding = blame(summary, finding, "stray-context", SEVERITY_WARNING, tenant);
            bytes += (double)tenant->process->memory;
        }
    }
    if (!finding)
        return;
    bool one = finding->pids.count == 1;
    name_processes(finding);
    buffer_printf(&finding->message, " hold%s %s on ", one ? "s" : "", units_bytes(bytes).text);
    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message,
                  " but work%s on another GPU: something touched CUDA before choosing its device.",
                  one ? "s" : "");
    if (is_under_torchrun(summary)) /* There, bind hides no GPU. */
        buffer_add_text(&finding->fix, "Call torch.cuda.set_device with LOCAL_RANK");
    else
        buffer_printf(&finding->fix, "%s. Or set the device", bind_advice(summary));
    buffer_add_text(&finding->fix,
                    " first in every thread, and load checkpoints with map_location.");
    finding_show(finding, "memory_bytes", bytes);
}

static bool works_on_several(const struct tenancy *tenancy, const struct tenant *tenant)
{
    for (int way = -1; way <= 1; way += 2) {
        for (const struct tenant *other = tenant + way;
             other >= tenancy->tenants.at && other < tenancy->tenants.at + tenancy->tenants.count &&
             other->host == tenant->host && other->process->pid == tenant->process->pid;
             other += way) {
            if (!other->stray && other->gpu->device.sockets != tenant->gpu->device.sockets)
                return true;
        }
    }
    return false;
}

/* A process that drives GPUs on both sockets cannot be near them all. */
static bool could_be_near(const struct tenancy *tenancy, const struct tenant *tenant)
{
    return !tenant->stray && tenant->process->sockets > 0 && tenant->gpu->device.sockets > 0 &&
           !works_on_several(tenancy, tenant);
}

static void remote_gpu(struct summary *summary, const struct tenancy *tenancy)
{
    struct finding *finding = NULL;
    const struct tenant *example = NULL;

    FOR_EACH(tenant, tenancy->tenants) {
        if (could_be_near(tenancy, tenant) &&
            !(tenant->process->sockets & tenant->gpu->device.sockets)) {
            finding = blame(summary, finding, "remote-gpu", SEVERITY_WARNING, tenant);
            example = example ? example : tenant;
        }
    }
    if (!finding)
        return;
    int theirs = __builtin_ctzll((uint64_t)example->process->sockets),
        gpus = __builtin_ctzll((uint64_t)example->gpu->device.sockets);
    name_processes(finding);
    buffer_printf(&finding->message, " run%s on another socket than ",
                  finding->pids.count == 1 ? "s" : "");
    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message,
                  ", so every copy and launch crosses between sockets: %d has CPUs %s on socket "
                  "%d, and its GPU is on socket %d.",
                  example->process->pid, example->process->cpus, theirs, gpus);
    buffer_printf(&finding->fix,
                  "%s. If Slurm gave no near core, add --gres-flags=enforce-binding.",
                  bind_advice(summary));
    finding_show(finding, "process_socket", theirs);
    finding_show(finding, "gpu_socket", gpus);
}

static void unbound(struct summary *summary, const struct tenancy *tenancy)
{
    struct finding *finding = NULL;

    FOR_EACH(tenant, tenancy->tenants) {
        int64_t sockets = tenant->process->sockets, near = tenant->gpu->device.sockets;
        if (could_be_near(tenancy, tenant) && sockets & near && sockets & ~near)
            finding = blame(summary, finding, "unbound", SEVERITY_INFO, tenant);
    }
    if (!finding)
        return;
    name_processes(finding);
    buffer_add_text(&finding->message, " may run on any socket, near ");
    finding_name_gpus(summary, finding);
    buffer_add_text(&finding->message,
                    " or not. That matters if copies or launches take much of the time.");
    buffer_printf(&finding->fix, "%s.", bind_advice(summary));
}

static bool was_never_used(const struct summary *summary, const struct device_summary *gpu,
                           const bool *worked_on)
{
    return gpu->device.kind == DEVICE_GPU && gpu->given && !worked_on[gpu->device.id] &&
           !activity_busy(summary->activity, gpu->device.id) &&
           summary_mean(gpu, METRIC_UTIL) < IDLE_PERCENT &&
           summary_max(gpu, METRIC_UTIL) < 10 * IDLE_PERCENT;
}

static void idle_gpu(struct summary *summary, const struct tenancy *tenancy)
{
    bool *worked_on = memory_new(summary->by_id.count + 1);
    struct finding *finding = NULL;
    int given = 0;

    FOR_EACH(tenant, tenancy->tenants)
        worked_on[tenant->gpu->device.id] |= !tenant->stray;
    FOR_EACH(gpu, summary->devices) {
        given += (*gpu)->given;
        if (!was_never_used(summary, *gpu, worked_on) ||
            (tenancy->tenants.count == 0 && summary_duration(summary) < SHORTEST_IDLE_JOB))
            continue;
        finding = finding ? finding : finding_add(summary, "idle-gpu", SEVERITY_WARNING);
        finding_add_gpu(finding, *gpu);
        tally_grow(&finding->lost_time, summary_gpu_time(summary, *gpu));
        finding->lost_joules +=
            isnan((*gpu)->energy.joules) || (*gpu)->shared ? 0 : (*gpu)->energy.joules;
    }
    free(worked_on);
    if (!finding)
        return;
    int idle = (int)finding->gpus.count;
    finding_name_gpus(summary, finding);
    buffer_printf(&finding->message, " %s given to the job and never used: %d of its %d.",
                  idle > 1 ? "were" : "was", idle, given);
    if (idle == given)
        buffer_add_text(
            &finding->fix,
            "Check that the program can see a GPU and was built to use one, or ask for none.");
    else
        buffer_printf(&finding->fix,
                      "Ask for %d, or start a process for each GPU as: gpuwhy bind -- PROGRAM",
                      given - idle);
    finding_show(finding, "idle_gpus", idle);
    finding_show(finding, "given_gpus", given);
}

/* A log does not say what its job was given, so this is only worth a mention. */
static void idle_gpu_in_log(struct summary *summary)
{
    struct finding *finding = NULL;
    bool any_worked = false;

    FOR_EACH(gpu, summary->devices)
        any_worked |= (*gpu)->course.active.start != 0;
    if (!any_worked || summary->is_a_moment || summary_duration(summary) < SHORTEST_IDLE_LOG)
        return;
    FOR_EACH(gpu, summary->devices) {
        if (!(*gpu)->unconditional || (*gpu)->device.kind != DEVICE_GPU ||
            !(summary_max(*gpu, METRIC_UTIL) < IDLE_PERCENT) || finding_explains(summary, *gpu))
            continue;
        finding = finding ? finding : finding_add(summary, "idle-gpu", SEVERITY_INFO);
        finding_add_idleness(finding, *gpu, clock_seconds(summary_duration(summary)));
    }
    if (!finding)
        return;
    finding_name_gpus(summary, finding);
    buffer_add_text(&finding->message, " did nothing from start to end, while another worked.");
    buffer_printf(&finding->fix, "If the job was meant to use them all, start a process for each "
                                 "as: gpuwhy bind -- PROGRAM");
    finding_show(finding, "idle_gpus", (double)finding->gpus.count);
}

/* Unrelated programs that share a host are nobody's to balance. */
static bool are_peers(const struct tenant *a, const struct tenant *b, int64_t moment)
{
    return a->host == b->host && !b->stray && b->since <= moment && moment <= b->until &&
           (!a->gpu->unconditional ||
            (a->process->uid == b->process->uid && text_equal(a->process->name, b->process->name)));
}

/* The tenant at whose arrival the most of its peers were there. */
static const struct tenant *fullest_moment(const struct tenant *first, const struct tenant *end)
{
    const struct tenant *best = first;
    size_t most = 0;

    for (const struct tenant *tenant = first; tenant < end && tenant < first + MOMENTS_TRIED;
         tenant++) {
        size_t present = 0;
        for (const struct tenant *other = first; other < end; other++)
            present += are_peers(tenant, other, tenant->since);
        best = present > most ? tenant : best;
        most = MAX(most, present);
    }
    return best;
}

static bool uneven_on_host(struct summary *summary, const struct tenant *first,
                           const struct tenant *end)
{
    const struct tenant *anchor = fullest_moment(first, end);
    struct buffer counts = {0};
    int most = 0, fewest = INT32_MAX, total = 0, used = 0, empty = 0;

    for (size_t i = first->host; i < summary_host_end(summary, first->host); i++) {
        const struct device_summary *gpu = summary->devices.at[i];
        int count = 0;
        for (const struct tenant *tenant = first; tenant < end; tenant++)
            count += tenant->gpu == gpu && are_peers(anchor, tenant, anchor->since);
        empty += gpu->device.kind == DEVICE_GPU && gpu->processes.count == 0 &&
                 !gpu->has_strangers && !finding_covers(summary, "idle-gpu", gpu);
        if (count == 0)
            continue;
        buffer_printf(&counts, "%s%d on GPU %s", used++ ? ", " : "", count,
                      summary_gpu_name(summary, &gpu->device).text);
        most = MAX(most, count);
        fewest = MIN(fewest, count);
        total += count;
    }
    struct finding *finding = NULL;
    bool crowded = most > HARMLESS_CROWD && empty > 0;
    for (const struct tenant *tenant = first; tenant < end && (most > fewest || crowded);
         tenant++) {
        if (are_peers(anchor, tenant, anchor->since))
            finding = blame(summary, finding, "uneven-sharing", SEVERITY_WARNING, tenant);
    }
    if (finding) {
        buffer_printf(&finding->message,
                      "Processes share the GPUs unevenly (%s%s), so the fullest GPU sets the pace.",
                      buffer_text(&counts), crowded ? ", and some GPUs have none" : "");
        if (total % (used + crowded * empty))
            buffer_printf(&finding->fix, "Run a multiple of %d processes on each host. ",
                          used + crowded * empty);
        buffer_add_text(&finding->fix, BIND_ADVICE);
        finding_show(finding, "most_per_gpu", most);
        finding_show(finding, "fewest_per_gpu", crowded ? 0 : fewest);
    }
    buffer_free(&counts);
    return finding != NULL;
}

/* A job's hosts are alike, so the first with the fault speaks for all. */
static void uneven_sharing(struct summary *summary, const struct tenancy *tenancy)
{
    const struct tenant *all = tenancy->tenants.at;

    for (size_t first = 0, end = 0; first < tenancy->tenants.count; first = end) {
        while (end < tenancy->tenants.count && all[end].host == all[first].host)
            end++;
        if (uneven_on_host(summary, all + first, all + end))
            return;
    }
}

void rules_of_placement(struct summary *summary)
{
    struct tenancy tenancy = tenancy_find(summary);

    stray_context(summary, &tenancy);
    remote_gpu(summary, &tenancy);
    idle_gpu(summary, &tenancy);
    idle_gpu_in_log(summary);
    uneven_sharing(summary, &tenancy);
    unbound(summary, &tenancy);
    free(tenancy.tenants.at);
}
