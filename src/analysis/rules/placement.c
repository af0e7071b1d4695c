/* Rules about which process is on which GPU, and on which cores. */
#include <string.h>

#include "analysis/rules/rule.h"
#include "base/text.h"
#include "base/units.h"

enum {
    HARMLESS_PER_GPU = 4, /* processes, even while another GPU has none */
    ARRIVALS_TRIED = 256, /* on a host, to find when it had the most processes */
};

#define BIND_ADVICE "Start each process as: gpuwhy bind -- PROGRAM"

static bool is_under_torchrun(const struct result *result)
{
    const struct job *job = result->telemetry.jobs.at;

    return result->telemetry.jobs.count > 0 &&
           (strstr(job->command, "torchrun ") || strstr(job->command, " torch.distributed.") ||
            strstr(job->environment, "LOCAL_RANK="));
}

static const char *bind_advice(const struct result *result)
{
    return is_under_torchrun(result)
               ? "Start it as: torchrun ... --no-python gpuwhy bind python SCRIPT"
               : BIND_ADVICE
               " (with GPU-aware MPI, add --keep-visible: hiding GPUs breaks CUDA IPC)";
}

/* Adds a process and its GPU. Entries must come in the order of their list, which keeps each
 * process's entries together. The same pid on another host is another process. */
static void add_process(struct finding *finding, const struct gpu_process *entry)
{
    size_t count = finding->gpus.count;

    if (count == 0 || finding->pids.at[finding->pids.count - 1] != entry->process->pid ||
        !text_equal(finding->gpus.at[count - 1]->device.host, entry->gpu->device.host))
        ARRAY_PUSH(finding->pids, entry->process->pid);
    ARRAY_PUSH(finding->gpus, entry->gpu);
}

/* Begins the message with "Process 123" or "4 processes", once all have been added. */
static void name_processes(struct finding *finding)
{
    rule_drop_repeated_gpus(finding);
    if (finding->pids.count == 1)
        buffer_printf(&finding->message, "Process %d", finding->pids.at[0]);
    else
        buffer_printf(&finding->message, "%zu processes", finding->pids.count);
    rule_add_evidence(finding, "processes", (double)finding->pids.count);
}

void rule_stray_context(struct rule_context *context)
{
    const struct result *result = context->result;
    struct finding finding = rule_new_finding(context);
    double bytes = 0;

    FOR_EACH(entry, context->processes->list) {
        if (entry->stray) {
            add_process(&finding, entry);
            bytes += (double)entry->process->memory;
        }
    }
    if (finding.pids.count == 0)
        return;
    const char *verb_ending = finding.pids.count == 1 ? "s" : "";
    name_processes(&finding);
    buffer_printf(&finding.message, " hold%s %s on ", verb_ending, units_bytes(bytes).text);
    rule_name_gpus(result, &finding);
    buffer_printf(&finding.message,
                  " but work%s on another GPU: something touched CUDA before choosing its device.",
                  verb_ending);
    if (is_under_torchrun(result)) /* There, bind hides no GPU. */
        buffer_add_text(&finding.fix, "Call torch.cuda.set_device with LOCAL_RANK");
    else
        buffer_printf(&finding.fix, "%s. Or set the device", bind_advice(result));
    buffer_add_text(&finding.fix,
                    " first in every thread, and load checkpoints with map_location.");
    rule_add_evidence(&finding, "memory_bytes", bytes);
    rule_fire(context, &finding);
}

/* A process that drives GPUs on both sockets cannot be near them all. */
static bool could_be_near(const struct gpu_process *entry)
{
    return !entry->stray && !entry->spans_sockets && entry->process->sockets > 0 &&
           entry->gpu->device.sockets > 0;
}

void rule_remote_gpu(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);
    const struct gpu_process *example = NULL;

    FOR_EACH(entry, context->processes->list) {
        if (could_be_near(entry) && !(entry->process->sockets & entry->gpu->device.sockets)) {
            add_process(&finding, entry);
            example = example ? example : entry;
        }
    }
    if (!example)
        return;
    int process_socket = __builtin_ctzll((uint64_t)example->process->sockets),
        gpu_socket = __builtin_ctzll((uint64_t)example->gpu->device.sockets);
    name_processes(&finding);
    buffer_printf(&finding.message, " run%s on another socket than ",
                  finding.pids.count == 1 ? "s" : "");
    rule_name_gpus(context->result, &finding);
    buffer_printf(&finding.message,
                  ", so every copy and launch crosses between sockets: %d has CPUs %s on socket "
                  "%d, and its GPU is on socket %d.",
                  example->process->pid, example->process->cpus, process_socket, gpu_socket);
    buffer_printf(&finding.fix, "%s. If Slurm gave no near core, add --gres-flags=enforce-binding.",
                  bind_advice(context->result));
    rule_add_evidence(&finding, "process_socket", process_socket);
    rule_add_evidence(&finding, "gpu_socket", gpu_socket);
    rule_fire(context, &finding);
}

void rule_unbound(struct rule_context *context)
{
    struct finding finding = rule_new_finding(context);

    FOR_EACH(entry, context->processes->list) {
        int64_t sockets = entry->process->sockets, near = entry->gpu->device.sockets;
        if (could_be_near(entry) && sockets & near && sockets & ~near)
            add_process(&finding, entry);
    }
    if (finding.pids.count == 0)
        return;
    name_processes(&finding);
    buffer_add_text(&finding.message, " may run on any socket, near ");
    rule_name_gpus(context->result, &finding);
    buffer_add_text(&finding.message,
                    " or not. That matters if copies or launches take much of the time.");
    buffer_printf(&finding.fix, "%s.", bind_advice(context->result));
    rule_fire(context, &finding);
}

/* Whether `other` was at work when `arrival` came, and is of the same job. Unrelated programs that
 * share a host are nobody's to balance. */
static bool is_peer(const struct gpu_process *arrival, const struct gpu_process *other)
{
    return !other->stray && other->since <= arrival->since && arrival->since <= other->until &&
           (!arrival->gpu->whole_host ||
            (arrival->process->uid == other->process->uid &&
             text_equal(arrival->process->name, other->process->name)));
}

/* Of one host's entries, the one at whose arrival the most of its peers were at work. */
static const struct gpu_process *fullest_arrival(const struct gpu_process *first,
                                                 const struct gpu_process *end)
{
    const struct gpu_process *fullest = first;
    size_t most = 0;

    for (const struct gpu_process *arrival = first;
         arrival < end && arrival - first < ARRIVALS_TRIED; arrival++) {
        size_t peers = 0;
        for (const struct gpu_process *other = first; other < end; other++)
            peers += is_peer(arrival, other);
        fullest = peers > most ? arrival : fullest;
        most = MAX(most, peers);
    }
    return fullest;
}

/* How one host's processes were spread over its GPUs. */
struct spread {
    int most, fewest; /* on a GPU that had any */
    int processes;
    int used_gpus, empty_gpus;
};

/* `counts` has the number of processes by device id. The host's devices are [from, to). */
static struct spread measure_spread(const struct rule_context *context, const int *counts,
                                    size_t from, size_t to)
{
    struct spread spread = {.fewest = INT32_MAX};

    for (size_t i = from; i < to; i++) {
        const struct device_result *gpu = context->result->telemetry.devices.at[i];
        int count = counts[gpu->device.id];
        spread.empty_gpus += gpu->device.kind == DEVICE_GPU && gpu->processes.count == 0 &&
                             !gpu->has_unnamed_others && !rule_is_explained(context, gpu);
        if (count == 0)
            continue;
        spread.most = MAX(spread.most, count);
        spread.fewest = MIN(spread.fewest, count);
        spread.processes += count;
        spread.used_gpus++;
    }
    return spread;
}

static void list_counts(const struct result *result, const int *counts, size_t from, size_t to,
                        struct buffer *out)
{
    int listed = 0;

    for (size_t i = from; i < to; i++) {
        const struct device *gpu = &result->telemetry.devices.at[i]->device;
        if (counts[gpu->id] > 0)
            buffer_printf(out, "%s%d on GPU %s", listed++ ? ", " : "", counts[gpu->id],
                          result_gpu_name(result, gpu).text);
    }
}

/* Of one host's entries. `counts` is by device id, and 0 for the host's GPUs. Returns whether the
 * rule fired. */
static bool report_uneven_host(struct rule_context *context, const struct gpu_process *first,
                               const struct gpu_process *end, int *counts)
{
    const struct gpu_process *arrival = fullest_arrival(first, end);
    size_t from = first->host, to = result_host_end(context->result, from);

    for (const struct gpu_process *entry = first; entry < end; entry++)
        counts[entry->gpu->device.id] += is_peer(arrival, entry);
    struct spread spread = measure_spread(context, counts, from, to);
    bool crowded = spread.most > HARMLESS_PER_GPU && spread.empty_gpus > 0;
    if (spread.most <= spread.fewest && !crowded)
        return false;

    struct finding finding = rule_new_finding(context);
    int gpus = spread.used_gpus + (crowded ? spread.empty_gpus : 0);
    for (const struct gpu_process *entry = first; entry < end; entry++) {
        if (is_peer(arrival, entry))
            add_process(&finding, entry);
    }
    rule_drop_repeated_gpus(&finding);
    buffer_add_text(&finding.message, "Processes share the GPUs unevenly (");
    list_counts(context->result, counts, from, to, &finding.message);
    buffer_printf(&finding.message, "%s), so the fullest GPU sets the pace.",
                  crowded ? ", and some GPUs have none" : "");
    if (spread.processes % gpus)
        buffer_printf(&finding.fix, "Run a multiple of %d processes on each host. ", gpus);
    buffer_add_text(&finding.fix, BIND_ADVICE);
    rule_add_evidence(&finding, "most_per_gpu", spread.most);
    rule_add_evidence(&finding, "fewest_per_gpu", crowded ? 0 : spread.fewest);
    rule_fire(context, &finding);
    return true;
}

/* A job's hosts are alike, so only the first that has the fault is reported. */
void rule_uneven_sharing(struct rule_context *context)
{
    const struct gpu_process *all = context->processes->list.at;
    size_t count = context->processes->list.count;
    int *counts = memory_new((context->result->telemetry.by_id.count + 1) * sizeof *counts);

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].host == all[first].host)
            end++;
        if (report_uneven_host(context, all + first, all + end, counts))
            break;
    }
    free(counts);
}
