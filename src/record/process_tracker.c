#include "record/process_tracker.h"

#include "base/text.h"
#include "record/proc.h"

/* A process is recorded again this often, so that a lost block cannot take it out of the record. */
#define REPEAT_EVERY MINUTE

static void queue_fact(struct process *process, int64_t now, struct fact_queue *out)
{
    process->time = now;
    ARRAY_PUSH(out->list, (struct fact){.kind = FACT_PROCESS, .process = *process});
}

static struct tracked_process *find_or_add(struct process_tracker *tracker, int device, int pid)
{
    FOR_EACH(tracked, tracker->processes) {
        if (tracked->process.device == device && tracked->process.pid == pid)
            return tracked;
    }
    struct tracked_process tracked = {.process = fact_new(FACT_PROCESS).process};
    tracked.process.time = 0;
    tracked.process.device = device;
    tracked.process.pid = pid;
    tracked.process.foreign = proc_is_foreign(pid);
    if (!tracked.process.foreign) {
        tracked.process.uid = proc_uid(pid);
        proc_name(pid, tracked.process.name, sizeof tracked.process.name);
        if (tracker->tree)
            process_tree_look_for_launcher(tracker->tree);
    }
    ARRAY_PUSH(tracker->processes, tracked);
    return &tracker->processes.at[tracker->processes.count - 1];
}

/* Returns whether its cores have changed. */
static bool update_cpus(const struct process_tracker *tracker, struct process *process)
{
    const struct process before = *process;
    hwloc_bitmap_t cpus = machine_affinity(process->pid);

    if (!hwloc_bitmap_iszero(cpus)) {
        machine_format_list(cpus, process->cpus, sizeof process->cpus);
        process->sockets = tracker->machine ? machine_sockets(tracker->machine, cpus) : 0;
    }
    hwloc_bitmap_free(cpus);
    return process->sockets != before.sockets || !text_equal(process->cpus, before.cpus);
}

static void update_process(struct process_tracker *tracker, struct tracked_process *tracked,
                           int64_t memory, int64_t now, struct fact_queue *out)
{
    struct process *process = &tracked->process;
    enum owner owner = process->owner;
    bool service =
        tracked->lists == 1U << PROCESSES_GRAPHICS || text_after(process->name, "nvidia-cuda-mps");

    /* Any other process is classified again, since the job may have started a launcher meanwhile.
     */
    if (tracker->tree && owner != OWNER_JOB && !process->foreign) {
        enum owner latest = process_tree_owner(tracker->tree, process->pid);
        owner = latest == OWNER_UNKNOWN ? owner : latest;
    }
    bool moved = !process->foreign && update_cpus(tracker, process);
    if (!moved && owner == process->owner && service == process->service &&
        memory == process->memory && now - process->time < REPEAT_EVERY)
        return;
    process->owner = owner;
    process->service = service;
    process->memory = memory;
    queue_fact(process, now, out);
}

void process_tracker_update(struct process_tracker *tracker, int device, enum process_list list,
                            const struct process_entry *seen, size_t count, struct fact_queue *out)
{
    int64_t now = clock_now();
    size_t kept = 0;

    if (!seen) {
        struct process unlisted = fact_new(FACT_PROCESS).process;
        unlisted.device = device;
        if (list == PROCESSES_COMPUTE)
            queue_fact(&unlisted, now, out);
        return;
    }
    FOR_EACH(tracked, tracker->processes) {
        if (tracked->process.device == device)
            tracked->lists &= ~(1U << list);
    }
    for (size_t i = 0; i < count; i++) {
        if (tracker->tree && !process_tree_can_classify(tracker->tree, seen[i].pid))
            continue;
        struct tracked_process *tracked = find_or_add(tracker, device, seen[i].pid);
        tracked->lists |= 1U << list;
        update_process(tracker, tracked, seen[i].memory, now, out);
    }
    FOR_EACH(tracked, tracker->processes) {
        tracked->process.gone = tracked->lists == 0;
        if (tracked->process.gone)
            queue_fact(&tracked->process, now, out);
        else
            tracker->processes.at[kept++] = *tracked;
    }
    tracker->processes.count = kept;
}
