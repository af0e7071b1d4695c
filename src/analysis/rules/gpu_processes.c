#include "analysis/rules/gpu_processes.h"

#include "base/units.h"

/* A bare context takes from 70 MiB to about 1 GiB, by GPU and by what the program has loaded. */
#define LARGEST_CONTEXT (1280 * MIB)

static int compare_entries(const void *a, const void *b)
{
    const struct gpu_process *x = a, *y = b;

    if (x->host != y->host)
        return x->host < y->host ? -1 : 1;
    if (x->process->pid != y->process->pid)
        return x->process->pid - y->process->pid;
    return x->gpu->device.index != y->gpu->device.index
               ? x->gpu->device.index - y->gpu->device.index
               : x->gpu->device.id - y->gpu->device.id;
}

/* A recording says when a process leaves. A log only stops listing it. */
static int64_t held_until(const struct job *job, const struct process *process)
{
    if (process->gone)
        return MAX(process->time, 1) - 1;
    return job->mode == JOB_LOG ? process->time : TIME_MAX;
}

static void add_gpu(struct gpu_processes *processes, const struct result *result,
                    const struct device_result *gpu, size_t host)
{
    FOR_EACH(process, gpu->processes) {
        if (process->service || !(gpu->whole_host || process->owner == OWNER_JOB))
            continue;
        int64_t until = held_until(&result->telemetry.jobs.at[gpu->source], process);
        ARRAY_PUSH(processes->list,
                   (struct gpu_process){gpu, process, host, process->since, until, false, false});
    }
}

/* The end of the run of entries that are of the same process as list.at[first]. */
static size_t process_end(const struct gpu_processes *processes, size_t first)
{
    size_t end = first + 1;

    while (end < processes->list.count &&
           gpu_processes_are_one(&processes->list.at[first], &processes->list.at[end]))
        end++;
    return end;
}

/* Of one process's entries, those are stray that have little memory and no traced work. */
static void mark_strays(const struct result *result, struct gpu_process *first,
                        const struct gpu_process *end)
{
    int64_t most = 0;

    for (const struct gpu_process *entry = first; entry < end; entry++)
        most = MAX(most, entry->process->memory);
    for (struct gpu_process *entry = first; entry < end; entry++) {
        int64_t memory = entry->process->memory;
        bool small = memory >= 0 && memory <= LARGEST_CONTEXT && memory <= most / 2 && most > 0;
        entry->stray =
            small && !result_worked_on(result, entry->process->pid, entry->gpu->device.id);
    }
}

/* A small share of a GPU that no other process works on may be real work, as in data parallelism.
 * It stays stray on GPU 0, which CUDA takes when it is not told. */
static void clear_doubtful_strays(struct gpu_processes *processes)
{
    FOR_EACH(entry, processes->list)
        processes->worked_on[entry->gpu->device.id] |= !entry->stray;
    FOR_EACH(entry, processes->list)
        entry->stray &=
            processes->worked_on[entry->gpu->device.id] || entry->gpu->device.index == 0;
    FOR_EACH(entry, processes->list)
        processes->worked_on[entry->gpu->device.id] |= !entry->stray;
}

/* Of one process's entries. */
static void mark_spanning(struct gpu_process *first, const struct gpu_process *end)
{
    const struct device *previous = NULL;
    bool spans = false;

    for (const struct gpu_process *entry = first; entry < end; entry++) {
        if (entry->stray)
            continue;
        spans |= previous && previous->sockets != entry->gpu->device.sockets;
        previous = &entry->gpu->device;
    }
    for (struct gpu_process *entry = first; entry < end; entry++)
        entry->spans_sockets = spans;
}

struct gpu_processes gpu_processes_find(const struct result *result)
{
    struct gpu_processes processes = {.worked_on = memory_new(result->telemetry.by_id.count + 1)};

    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        to = result_host_end(result, from);
        for (size_t i = from; i < to; i++) {
            if (result->telemetry.devices.at[i]->device.kind == DEVICE_GPU)
                add_gpu(&processes, result, result->telemetry.devices.at[i], from);
        }
    }
    struct gpu_process *all = processes.list.at;
    if (!all)
        return processes;
    qsort(all, processes.list.count, sizeof *all, compare_entries);
    for (size_t first = 0, end; first < processes.list.count; first = end) {
        end = process_end(&processes, first);
        mark_strays(result, all + first, all + end);
    }
    clear_doubtful_strays(&processes);
    for (size_t first = 0, end; first < processes.list.count; first = end) {
        end = process_end(&processes, first);
        mark_spanning(all + first, all + end);
    }
    return processes;
}

void gpu_processes_free(struct gpu_processes *processes)
{
    free(processes->list.at);
    free(processes->worked_on);
}
