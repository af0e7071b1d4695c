#include "place/machine.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "model/device.h"
#include "place/pci.h"
#include "place/visible_devices.h"

enum { CPUS_MAX = 1 << 14, SOCKETS_MAX = 62 };

hwloc_obj_t machine_locality(const struct machine *machine, hwloc_obj_t object)
{
    return object ? hwloc_get_non_io_ancestor_obj(machine->topology, object)
                  : hwloc_get_root_obj(machine->topology);
}

static hwloc_obj_t next_socket(const struct machine *machine, hwloc_obj_t previous)
{
    return hwloc_get_next_obj_by_type(machine->topology, HWLOC_OBJ_PACKAGE, previous);
}

int64_t machine_sockets(const struct machine *machine, hwloc_const_bitmap_t cpus)
{
    int64_t sockets = 0;

    for (hwloc_obj_t socket = NULL; (socket = next_socket(machine, socket));) {
        if (socket->logical_index < SOCKETS_MAX && hwloc_bitmap_intersects(socket->cpuset, cpus))
            sockets |= INT64_C(1) << socket->logical_index;
    }
    return sockets;
}

static void add_gpu(struct machine *machine, struct device device, hwloc_obj_t object,
                    hwloc_obj_t locality)
{
    hwloc_const_bitmap_t near = locality->cpuset;
    struct machine_gpu gpu = {
        .device = device,
        .cpus = memory_checked(hwloc_bitmap_dup(near)),
        .socket_cpus = memory_checked(hwloc_bitmap_dup(near)),
        .object = object,
        .locality = locality,
        .part = -1,
    };

    for (hwloc_obj_t socket = NULL; (socket = next_socket(machine, socket));) {
        if (hwloc_bitmap_intersects(socket->cpuset, near))
            hwloc_bitmap_or(gpu.socket_cpus, gpu.socket_cpus, socket->cpuset);
    }
    ARRAY_PUSH(machine->gpus, gpu);
}

/* A topology that was saved with hwloc's GPU plugins has more detail. */
static void describe(struct device *device, hwloc_obj_t object)
{
    const char *name = hwloc_obj_get_info_by_name(object, "PCIDevice");

    for (hwloc_obj_t child = object->io_first_child; child; child = child->next_sibling) {
        const char *model = hwloc_obj_get_info_by_name(child, "GPUModel"),
                   *uuid = hwloc_obj_get_info_by_name(child, "NVIDIAUUID");
        name = model ? model : name;
        if (uuid)
            TEXT_COPY(device->uuid, uuid);
    }
    TEXT_COPY(device->name, name ? name : "");
}

static int compare_addresses(const void *a, const void *b)
{
    const struct device *x = &((const struct machine_gpu *)a)->device,
                        *y = &((const struct machine_gpu *)b)->device;
    int order = strlen(x->pci) != strlen(y->pci) ? (int)strlen(x->pci) - (int)strlen(y->pci)
                                                 : strcmp(x->pci, y->pci);
    return order ? order : x->index - y->index;
}

static void find_gpus(struct machine *machine)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_pcidev(machine->topology, object));) {
        const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
        struct device device = device_new(DEVICE_GPU, pci_gpu_vendor(pci), -1);
        TEXT_FORMAT(device.pci, "%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->dev, pci->func);
        describe(&device, object);
        if (device.vendor != VENDOR_NONE)
            add_gpu(machine, device, object, machine_locality(machine, object));
    }
}

static void add_cached_gpus(struct machine *machine, const struct pci_gpus *cached)
{
    hwloc_bitmap_t cpus = memory_checked(hwloc_bitmap_alloc());

    FOR_EACH(gpu, cached->list) {
        hwloc_bitmap_list_sscanf(cpus, text_trim(gpu->near_cpus));
        hwloc_bitmap_and(cpus, cpus, hwloc_topology_get_topology_cpuset(machine->topology));
        hwloc_obj_t locality = hwloc_get_obj_covering_cpuset(machine->topology, cpus);
        add_gpu(machine, gpu->device, NULL, locality ? locality : machine_locality(machine, NULL));
    }
    hwloc_bitmap_free(cpus);
}

/* A saved machine has only its own GPUs, unless it stands for this host. */
static void join_sensed(struct machine *machine, const struct device *sensed, size_t count)
{
    for (const struct device *device = sensed; device < sensed + count; device++) {
        size_t at = 0;
        while (at < machine->gpus.count &&
               !(*device->pci && text_equal(machine->gpus.at[at].device.pci, device->pci)))
            at++;
        if (device->kind != DEVICE_GPU || device->lost ||
            (at == machine->gpus.count && !machine->is_this_host))
            continue;
        if (at == machine->gpus.count)
            add_gpu(machine, *device, NULL, machine_locality(machine, NULL));
        machine->gpus.at[at].device = *device;
        machine->gpus.at[at].sensed = true;
    }
    if (machine->gpus.count > 0)
        qsort(machine->gpus.at, machine->gpus.count, sizeof *machine->gpus.at, compare_addresses);
}

static void add_logical_gpus(struct machine *machine, struct machine_gpu *gpu,
                             const struct visible_devices *visible)
{
    for (int part = -1; part < MAX(gpu->device.partitions, 0); part++) {
        FOR_EACH(logical, visible->list) {
            if (logical->device != gpu->device.id || logical->part != part)
                continue;
            gpu->usable = true;
            struct machine_gpu copy = *gpu;
            copy.part = part;
            copy.number = logical->number;
            copy.position = (int)(logical - visible->list.at);
            ARRAY_PUSH(machine->logical_gpus, copy);
        }
    }
}

/* If the vendor's driver answered, a GPU that it does not list is denied to this process. With no
 * driver, the PCI order is the best guess at the GPUs' indices. */
static void find_usable(struct machine *machine, const struct device *sensed, size_t count)
{
    ARRAY(struct device) open = {0};
    bool has_driver[VENDOR_INTEL + 1] = {0};
    int next_index[VENDOR_INTEL + 1] = {0};

    ARRAY_RESERVE(open, count + machine->gpus.count);
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(open, sensed[i]);
    FOR_EACH(gpu, machine->gpus)
        has_driver[gpu->device.vendor] |= gpu->sensed;
    FOR_EACH(device, open)
        device->kind =
            device->kind == DEVICE_GPU && !has_driver[device->vendor] ? DEVICE_OTHER : device->kind;
    FOR_EACH(gpu, machine->gpus) {
        if (has_driver[gpu->device.vendor])
            continue;
        gpu->device.index = next_index[gpu->device.vendor]++;
        gpu->device.id = (int)open.count;
        ARRAY_PUSH(open, gpu->device);
    }
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        struct visible_devices visible = visible_devices_list(open.at, open.count, vendor, NULL);
        machine->order_in_doubt |= visible.in_doubt;
        FOR_EACH(gpu, machine->gpus)
            add_logical_gpus(machine, gpu, &visible);
        free(visible.list.at);
    }
    free(open.at);
}

bool machine_gpu_includes(const struct machine_gpu *gpu, const struct machine_gpu *logical)
{
    return gpu->device.id == logical->device.id && (gpu->part < 0 || gpu->part == logical->part);
}

hwloc_bitmap_t machine_affinity(int pid)
{
    hwloc_bitmap_t cpus = memory_checked(hwloc_bitmap_alloc());
    cpu_set_t set[CPUS_MAX / CPU_SETSIZE];

    for (unsigned cpu = sched_getaffinity(pid, sizeof set, set) == 0 ? 0 : CPUS_MAX; cpu < CPUS_MAX;
         cpu++) {
        if (CPU_ISSET_S(cpu, sizeof set, set))
            hwloc_bitmap_set(cpus, cpu);
    }
    return cpus;
}

bool machine_may_have_several_numa_nodes(void)
{
    return getenv("HWLOC_XMLFILE") || access("/sys/devices/system/node/node1", F_OK) == 0;
}

/* These would start a GPU runtime, or call on X servers, in the process that starts the job. A
 * runtime's threads take the signals that the supervisor waits for. */
static void disable_gpu_plugins(hwloc_topology_t topology)
{
    static const char *const plugins[] = {"cuda", "nvml", "opencl", "rsmi", "levelzero", "gl"};

    for (size_t i = 0; i < LENGTH(plugins); i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      plugins[i]);
}

static bool load_topology(struct machine *machine, const char *saved, struct error *error)
{
    if (hwloc_topology_init(&machine->topology) != 0)
        return FAIL(error, "hwloc cannot start: %s", strerror(errno));
    /* Left to itself, hwloc would quietly take the real machine in place of a bad file. */
    if (saved && *saved && access(saved, R_OK) != 0)
        return FAIL(error, "HWLOC_XMLFILE: %s: %s", saved, strerror(errno));
    disable_gpu_plugins(machine->topology);
    hwloc_topology_set_io_types_filter(machine->topology, machine->bus_unscanned
                                                              ? HWLOC_TYPE_FILTER_KEEP_NONE
                                                              : HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_topology_set_flags(machine->topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if ((saved && *saved && hwloc_topology_set_xml(machine->topology, saved) != 0) ||
        hwloc_topology_load(machine->topology) != 0)
        return saved && *saved
                   ? FAIL(error, "HWLOC_XMLFILE: %s is no topology that hwloc %s can read", saved,
                          HWLOC_VERSION)
                   : FAIL(error, "hwloc cannot read this host: %s", strerror(errno));

    machine->is_this_host = hwloc_topology_is_thissystem(machine->topology);
    machine->usable_cpus =
        machine->is_this_host ? machine_affinity(0) : memory_checked(hwloc_bitmap_alloc_full());
    hwloc_bitmap_and(machine->usable_cpus, machine->usable_cpus,
                     hwloc_topology_get_allowed_cpuset(machine->topology));
    int depth = hwloc_get_type_or_below_depth(machine->topology, HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_depth(machine->topology, depth, core));)
        ARRAY_PUSH(machine->cores, core->cpuset);
    return true;
}

bool machine_load(struct machine *machine, const struct device *sensed, size_t count,
                  struct error *error)
{
    const char *saved = getenv("HWLOC_XMLFILE");
    struct pci_gpus cached = saved && *saved ? (struct pci_gpus){0} : pci_cached_gpus();

    *machine = (struct machine){0};
    FOR_EACH(gpu, cached.list)
        machine->bus_unscanned |= gpu->suspended;
    bool loaded = load_topology(machine, saved, error);
    if (loaded) {
        if (machine->bus_unscanned)
            add_cached_gpus(machine, &cached);
        else
            find_gpus(machine);
        join_sensed(machine, sensed, count);
        find_usable(machine, sensed, count);
    }
    free(cached.list.at);
    return loaded;
}

void machine_format_list(hwloc_const_bitmap_t set, char *text, size_t size)
{
    if ((size_t)hwloc_bitmap_list_snprintf(text, size, set) >= size)
        memcpy(text + size - sizeof "...", "...", sizeof "...");
}

void machine_free(struct machine *machine)
{
    FOR_EACH(gpu, machine->gpus) {
        hwloc_bitmap_free(gpu->cpus);
        hwloc_bitmap_free(gpu->socket_cpus);
    }
    free(machine->gpus.at);
    free(machine->logical_gpus.at);
    free((void *)machine->cores.at);
    hwloc_bitmap_free(machine->usable_cpus);
    if (machine->topology)
        hwloc_topology_destroy(machine->topology);
}
