#include "place/binding.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "place/visible_devices.h"

/* Both CUDA and ROCr take a UUID, which no renumbering can spoil. A package's UUID does not name
 * one of its partitions. */
static bool goes_by_uuid(const struct machine_gpu *gpu)
{
    return gpu->device.vendor != VENDOR_INTEL && gpu->part < 0 &&
           text_after(gpu->device.uuid, "GPU-");
}

static void add_name(const struct machine_gpu *gpu, struct buffer *out)
{
    if (out->data[out->size - 1] != '=')
        buffer_add_char(out, ',');
    if (goes_by_uuid(gpu))
        buffer_add_text(out, gpu->device.uuid);
    else if (gpu->device.vendor == VENDOR_INTEL && gpu->part >= 0 &&
             visible_devices_mask_numbers_cards(NULL))
        buffer_printf(out, "%d.%d", gpu->number, gpu->part);
    else
        buffer_printf(out, "%d", gpu->number);
}

void binding_variables(const struct machine *machine, const struct machine_gpu *chosen,
                       enum visibility visibility, struct buffer *out)
{
    enum vendor vendor = chosen->device.vendor;

    if (visibility == LIST_UNTOUCHED)
        return;
    buffer_add_text(out, vendor == VENDOR_NVIDIA ? "CUDA_VISIBLE_DEVICES="
                         : vendor == VENDOR_AMD  ? "ROCR_VISIBLE_DEVICES="
                                                 : "ZE_AFFINITY_MASK=");
    FOR_EACH(gpu, machine->logical_gpus) {
        if (machine_gpu_includes(chosen, gpu))
            add_name(gpu, out);
    }
    FOR_EACH(gpu, machine->logical_gpus) {
        if (visibility == CHOSEN_FIRST && gpu->device.vendor == vendor &&
            !machine_gpu_includes(chosen, gpu))
            add_name(gpu, out);
    }
    buffer_add_char(out, '\n');
    if (vendor == VENDOR_NVIDIA && !goes_by_uuid(chosen))
        buffer_add_text(out, "CUDA_DEVICE_ORDER=PCI_BUS_ID\n");
    /* HIP's own lists choose among what ROCr leaves it, so they would now mean other GPUs. */
    if (vendor == VENDOR_AMD)
        buffer_add_text(out, "HIP_VISIBLE_DEVICES\nCUDA_VISIBLE_DEVICES\nGPU_DEVICE_ORDINAL\n");
    /* With no driver to count the tiles, the numbers are those of cards. */
    if (vendor == VENDOR_INTEL && !chosen->sensed)
        buffer_add_text(out, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE\n");
}

/* Only as a preference, so that a full node spills and does not kill the job. If it fails, memory
 * still comes from where the process runs. A policy that the user has set stays. */
static void prefer_memory(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    hwloc_bitmap_t nodes = memory_checked(hwloc_bitmap_alloc());
    hwloc_membind_policy_t policy;

    if (hwloc_get_membind(topology, nodes, &policy,
                          HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) == 0 &&
        policy == HWLOC_MEMBIND_FIRSTTOUCH)
        hwloc_set_membind(topology, cpus, HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_THREAD);
    hwloc_bitmap_free(nodes);
}

bool binding_apply(const struct machine *machine, const struct rank_binding *binding,
                   enum visibility visibility, struct error *error)
{
    struct buffer lines = {0};

    binding_variables(machine, binding->gpu, visibility, &lines);
    for (char *rest = buffer_text(&lines), *value; (value = strsep(&rest, "\n")) && *value;) {
        const char *name = strsep(&value, "=");
        if (value)
            setenv(name, value, 1);
        else
            unsetenv(name);
    }
    buffer_free(&lines);
    if (!machine->is_this_host)
        return FAIL(error, "no cores were bound, since HWLOC_XMLFILE is another machine's; "
                           "HWLOC_THISSYSTEM=1 says that it is this one's");
    if (hwloc_set_cpubind(machine->topology, binding->cpus, HWLOC_CPUBIND_THREAD) != 0)
        return FAIL(error, "the cores could not be bound: %s", strerror(errno));
    prefer_memory(machine->topology, binding->cpus);
    return true;
}
