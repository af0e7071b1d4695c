#include "sensors/nvml_processes.h"

#include <limits.h>
#include <string.h>

enum { WIDE_ENTRY_SIZE = 32, ENTRIES_MAX = 1 << 16 };

/* One list, in each generation of its call. */
struct list_calls {
    enum nvml_status (*v1)(struct nvml_device *, uint32_t *, struct nvml_process_v1 *);
    enum nvml_status (*v2)(struct nvml_device *, uint32_t *, struct nvml_process *);
    enum nvml_status (*v3)(struct nvml_device *, uint32_t *, struct nvml_process *);
};

struct lister {
    struct nvml_gpu *gpu;
    enum process_list list;
    struct list_calls calls;
    struct buffer entries;
    ARRAY(struct process_entry) seen;
};

static enum nvml_status call_newest(const struct list_calls *calls, struct nvml_device *handle,
                                    uint32_t *count, void *entries, size_t *entry_size)
{
    *entry_size = sizeof(struct nvml_process);
    if (calls->v3 && nvml.wide_processes)
        *entry_size = WIDE_ENTRY_SIZE;
    if (calls->v3)
        return calls->v3(handle, count, entries);
    if (calls->v2)
        return calls->v2(handle, count, entries);
    *entry_size = sizeof(struct nvml_process_v1);
    return calls->v1 ? calls->v1(handle, count, entries) : NVML_NO_FUNCTION;
}

static enum nvml_status add_entries(struct lister *lister, struct nvml_device *handle)
{
    enum nvml_status status = NVML_BUFFER_SMALL;
    uint32_t count = 0;
    size_t entry_size = 0;

    /* The list can grow between two calls, so each try leaves room to spare. */
    for (uint32_t room = 64; status == NVML_BUFFER_SMALL && room <= ENTRIES_MAX; room *= 4) {
        count = room;
        char *entries = buffer_reserve(&lister->entries, (size_t)room * WIDE_ENTRY_SIZE);
        status = call_newest(&lister->calls, handle, &count, entries, &entry_size);
        count = MIN(count, room);
    }
    for (size_t i = 0; status == NVML_OK && i < count; i++) {
        struct nvml_process_v1 entry; /* Every generation starts like the first. */
        memcpy(&entry, lister->entries.data + i * entry_size, sizeof entry);
        ARRAY_PUSH(lister->seen, (struct process_entry){
                                     (int)(entry.pid & INT_MAX),
                                     entry.memory < TIME_MAX ? (int64_t)entry.memory : UNKNOWN});
    }
    return status;
}

static bool read_processes(void *state, struct reading *out)
{
    struct lister *lister = state;
    struct nvml_gpu *gpu = lister->gpu;

    (void)out;
    lister->seen.count = 0;
    ARRAY_RESERVE(lister->seen, 1);
    enum nvml_status status = add_entries(lister, gpu->handle);

    /* Under MIG the whole GPU's list needs privilege, but each instance's does not. */
    if (nvml_status_is_final(status)) {
        FOR_EACH(instance, gpu->instances) {
            if (add_entries(lister, *instance) == NVML_OK)
                status = NVML_OK;
        }
    }
    if (status == NVML_OK || nvml_status_is_final(status))
        gpu->registry->processes(gpu->registry, gpu->id, lister->list,
                                 status == NVML_OK ? lister->seen.at : NULL, lister->seen.count);
    return nvml_gpu_check_status(gpu, status);
}

#define LIST_CALLS(name)                                                                   \
    (struct list_calls)                                                                    \
    {                                                                                      \
        nvml.DeviceGet##name##RunningProcesses, nvml.DeviceGet##name##RunningProcesses_v2, \
            nvml.DeviceGet##name##RunningProcesses_v3                                      \
    }

static void add_lister(struct nvml_gpu *gpu, enum process_list list, struct list_calls calls,
                       int64_t period)
{
    struct lister *lister = memory_new(sizeof *lister);
    struct reader reader = {"Listing processes", read_processes, .cost = 2 * MILLISECOND,
                            .period = period};

    *lister = (struct lister){.gpu = gpu, .list = list, .calls = calls};
    gpu->registry->add_readers(gpu->registry, gpu->id, lister, &reader, 1);
}

void nvml_add_processes(struct nvml_gpu *gpu)
{
    add_lister(gpu, PROCESSES_COMPUTE, LIST_CALLS(Compute), 2 * SECOND);
    add_lister(gpu, PROCESSES_GRAPHICS, LIST_CALLS(Graphics), 30 * SECOND);
    add_lister(gpu, PROCESSES_MPS, LIST_CALLS(MPSCompute), 30 * SECOND);
}
