#include "record/census.h"

#include "base/text.h"
#include "record/proc.h"

/* A process is said again this often, so that a lost block cannot take it out of the record. */
#define REPEAT_EVERY MINUTE

static void say(struct process *process, int64_t now, struct fact_queue *out)
{
    process->time = now;
    ARRAY_PUSH(out->list, (struct fact){.kind = FACT_PROCESS, .process = *process});
}

static struct resident *find_or_add(struct census *census, int device, int pid)
{
    FOR_EACH(resident, census->residents) {
        if (resident->process.device == device && resident->process.pid == pid)
            return resident;
    }
    struct resident resident = {.process = fact_new(FACT_PROCESS).process};
    resident.process.time = 0;
    resident.process.device = device;
    resident.process.pid = pid;
    resident.process.foreign = proc_is_foreign(pid);
    if (!resident.process.foreign) {
        resident.process.uid = proc_uid(pid);
        proc_name(pid, resident.process.name, sizeof resident.process.name);
        if (census->family)
            family_look_for_launcher(census->family);
    }
    ARRAY_PUSH(census->residents, resident);
    return &census->residents.at[census->residents.count - 1];
}

/* Returns whether its cores have changed. */
static bool locate(const struct census *census, struct process *process)
{
    const struct process before = *process;
    hwloc_bitmap_t cpus = machine_affinity(process->pid);

    if (!hwloc_bitmap_iszero(cpus)) {
        machine_format_list(cpus, process->cpus, sizeof process->cpus);
        process->sockets = census->machine ? machine_sockets(census->machine, cpus) : 0;
    }
    hwloc_bitmap_free(cpus);
    return process->sockets != before.sockets || !text_equal(process->cpus, before.cpus);
}

static void sight(struct census *census, struct resident *resident, int64_t memory, int64_t now,
                  struct fact_queue *out)
{
    struct process *process = &resident->process;
    enum owner owner = process->owner;
    bool service =
        resident->lists == 1U << PROCESSES_GRAPHICS || text_after(process->name, "nvidia-cuda-mps");

    /* A stranger is asked about again, since the job may have started a launcher meanwhile. */
    if (census->family && owner != OWNER_JOB && !process->foreign) {
        enum owner now_seems = family_owner(census->family, process->pid);
        owner = now_seems == OWNER_UNKNOWN ? owner : now_seems;
    }
    bool moved = !process->foreign && locate(census, process);
    if (!moved && owner == process->owner && service == process->service &&
        memory == process->memory && now - process->time < REPEAT_EVERY)
        return;
    process->owner = owner;
    process->service = service;
    process->memory = memory;
    say(process, now, out);
}

void census_update(struct census *census, int device, enum process_list list,
                   const struct sighting *seen, size_t count, struct fact_queue *out)
{
    int64_t now = clock_now();
    size_t kept = 0;

    if (!seen) {
        struct process unlisted = fact_new(FACT_PROCESS).process;
        unlisted.device = device;
        if (list == PROCESSES_COMPUTE)
            say(&unlisted, now, out);
        return;
    }
    FOR_EACH(resident, census->residents) {
        if (resident->process.device == device)
            resident->lists &= ~(1U << list);
    }
    for (size_t i = 0; i < count; i++) {
        if (census->family && !family_can_tell(census->family, seen[i].pid))
            continue;
        struct resident *resident = find_or_add(census, device, seen[i].pid);
        resident->lists |= 1U << list;
        sight(census, resident, seen[i].memory, now, out);
    }
    FOR_EACH(resident, census->residents) {
        resident->process.gone = resident->lists == 0;
        if (resident->process.gone)
            say(&resident->process, now, out);
        else
            census->residents.at[kept++] = *resident;
    }
    census->residents.count = kept;
}
