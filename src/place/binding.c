#include "place/binding.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

/* Both CUDA and ROCr take a UUID, which no renumbering can spoil. */
static bool goes_by_uuid(const struct device *gpu)
{
    return gpu->vendor != VENDOR_INTEL && text_after(gpu->uuid, "GPU-");
}

static void add_name(const struct device *gpu, struct buffer *out)
{
    if (goes_by_uuid(gpu))
        buffer_add_text(out, gpu->uuid);
    else
        buffer_printf(out, "%d", gpu->ordinal >= 0 ? gpu->ordinal : gpu->index);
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
    add_name(&chosen->device, out);
    FOR_EACH(other, machine->gpus) {
        if (visibility == CHOSEN_FIRST && other != chosen && other->usable &&
            other->device.vendor == vendor) {
            buffer_add_char(out, ',');
            add_name(&other->device, out);
        }
    }
    buffer_add_char(out, '\n');
    if (vendor == VENDOR_NVIDIA && !goes_by_uuid(&chosen->device))
        buffer_add_text(out, "CUDA_DEVICE_ORDER=PCI_BUS_ID\n");
    /* HIP's own lists choose among what ROCr leaves it, so they would now mean other GPUs. */
    if (vendor == VENDOR_AMD)
        buffer_add_text(out, "HIP_VISIBLE_DEVICES\nCUDA_VISIBLE_DEVICES\nGPU_DEVICE_ORDINAL\n");
    if (vendor == VENDOR_INTEL)
        buffer_add_text(out,
                        "ZE_ENABLE_PCI_ID_DEVICE_ORDER=1\nZE_FLAT_DEVICE_HIERARCHY=COMPOSITE\n");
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

bool binding_apply(const struct machine *machine, const struct seat *seat,
                   enum visibility visibility, struct error *error)
{
    struct buffer lines = {0};

    binding_variables(machine, seat->gpu, visibility, &lines);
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
    if (hwloc_set_cpubind(machine->topology, seat->cpus, HWLOC_CPUBIND_THREAD) != 0)
        return FAIL(error, "the cores could not be bound: %s", strerror(errno));
    prefer_memory(machine->topology, seat->cpus);
    return true;
}
