#include "sensors/amdgpu_kfd.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "sensors/drm.h"

/* location_id is bus, slot and function. Partitions put their number in the function's bits. */
static bool is_at(const char *properties, const char *pci)
{
    double location = sysfs_property(properties, "location_id");
    double domain = fmax(sysfs_property(properties, "domain"), 0);
    char slot[32];

    if (!(location >= 0 && location <= UINT32_MAX && domain <= UINT32_MAX))
        return false;
    TEXT_FORMAT(slot, "%04x:%02x:%02x.", (unsigned)domain, (unsigned)location >> 8 & 0xff,
                (unsigned)location >> 3 & 0x1f);
    return text_after(pci, slot) != NULL;
}

/* It is decimal, and too long for a double. */
static uint64_t unique_id_in(const char *properties)
{
    const char *line = strstr(properties, "\nunique_id ");
    return line ? strtoull(line + strlen("\nunique_id "), NULL, 10) : 0;
}

/* KFD refuses to describe a GPU that the device cgroup denies. ROCm passes over such a node, and
 * over one whose render node a container lacks, and numbers the rest. */
static bool is_hidden(const char *properties)
{
    double minor = sysfs_property(properties, "drm_render_minor");
    return !*properties ||
           (minor > 0 && minor <= INT32_MAX && drm_is_render_node_denied((int)minor));
}

struct kfd_gpu *kfd_find(const char *pci)
{
    struct kfd_gpu *gpu = memory_new(sizeof *gpu);
    int nodes = file_open("%s/class/kfd/kfd/topology/nodes", sysfs_root());
    struct sysfs_names names = sysfs_list(nodes, "+([0-9])");
    int ordinal = 0;

    gpu->ordinal = -1;
    FOR_EACH(name, names.list) {
        char id[32], properties[4096];
        sysfs_read_text(nodes, id, sizeof id, "%s/gpu_id", name->text);
        if (text_equal(id, "0"))
            continue; /* a CPU */
        sysfs_read_text(nodes, properties, sizeof properties, "%s/properties", name->text);
        if (!*id || is_hidden(properties)) {
            gpu->hidden = true;
            continue;
        }
        if (is_at(properties, pci)) {
            if (gpu->ordinal < 0) {
                gpu->ordinal = ordinal;
                gpu->unique_id = unique_id_in(properties);
            }
            ARRAY_PUSH(gpu->node_ids, strtol(id, NULL, 10));
        }
        ordinal++;
    }
    gpu->hidden &= gpu->ordinal < 0;
    free(names.list.at);
    sysfs_close(nodes);
    return gpu;
}

/* A process has a vram file for every GPU, and uses those on which it holds memory. */
static bool read_processes(void *state, struct reading *out)
{
    struct kfd_gpu *gpu = state;
    int folder = gpu->node_ids.count ? file_open("%s/class/kfd/kfd/proc", sysfs_root()) : -1;
    struct sysfs_names pids = sysfs_list(folder, "+([0-9])");

    (void)out;
    gpu->seen.count = 0;
    ARRAY_RESERVE(gpu->seen, 1);
    FOR_EACH(pid, pids.list) {
        double memory = 0;
        FOR_EACH(node_id, gpu->node_ids) {
            char name[128];
            TEXT_FORMAT(name, "%s/vram_%ld", pid->text, *node_id);
            memory += fmax(sysfs_read_number(folder, name), 0);
        }
        if (memory > 0)
            ARRAY_PUSH(gpu->seen, (struct process_entry){(int)strtol(pid->text, NULL, 10),
                                                         metric_store(METRIC_MEM_USED, memory)});
    }
    gpu->registry->processes(gpu->registry, gpu->device, PROCESSES_COMPUTE,
                             folder < 0 ? NULL : gpu->seen.at, gpu->seen.count);
    free(pids.list.at);
    sysfs_close(folder);
    return folder >= 0;
}

void kfd_add_processes(struct registry *registry, int device, struct kfd_gpu *gpu)
{
    static const struct reader reader = {"Listing KFD's processes", read_processes,
                                         .cost = 2 * MILLISECOND, .period = 2 * SECOND};
    gpu->registry = registry;
    gpu->device = device;
    registry->add_readers(registry, device, gpu, &reader, 1);
}
