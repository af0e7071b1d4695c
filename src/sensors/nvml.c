/* Finds NVIDIA's GPUs and their MIG instances. */
#include <string.h>

#include "base/text.h"
#include "sensors/backends.h"
#include "sensors/nvml_gauges.h"
#include "sensors/nvml_links.h"
#include "sensors/nvml_processes.h"
#include "sensors/nvml_xids.h"

enum { GPUS_MAX = 1024, INSTANCES_MAX = 64 };

static void get_text(enum nvml_status (*get)(struct nvml_device *, char *, uint32_t),
                     struct nvml_device *handle, char *to, size_t size)
{
    char text[NVML_TEXT_SIZE + 1] = "";
    if (get && get(handle, text, NVML_TEXT_SIZE) == NVML_OK)
        text_copy(to, size, text);
}

static struct device identify(struct nvml_device *handle, enum device_kind kind, int index)
{
    struct device device = device_new(kind, VENDOR_NVIDIA, index);
    uint32_t minor;

    get_text(nvml.DeviceGetName, handle, device.name, sizeof device.name);
    get_text(nvml.DeviceGetUUID, handle, device.uuid, sizeof device.uuid);
    if (kind == DEVICE_GPU && NVML(DeviceGetMinorNumber, handle, &minor) == NVML_OK)
        device.minor = (int)minor;
    return device;
}

static void preview_instance(struct nvml_gpu *gpu, struct nvml_device *handle, int index)
{
    struct device device = identify(handle, DEVICE_MIG, index);
    gpu->registry->preview(gpu->registry, &device);
}

static void add_instance(struct nvml_gpu *gpu, struct nvml_device *handle, int index)
{
    struct device device = identify(handle, DEVICE_MIG, index);
    uint32_t instance_id;

    device.parent = gpu->id;
    if (NVML(DeviceGetGpuInstanceId, handle, &instance_id) == NVML_OK)
        device.instance = (int)instance_id;
    ARRAY_PUSH(gpu->instances, handle);

    int id = gpu->registry->add_device(gpu->registry, &device);
    if (id < 0)
        return;
    struct nvml_gpu *instance = memory_new(sizeof *instance);
    instance->registry = gpu->registry;
    instance->handle = handle;
    instance->id = id;
    instance->lost = true; /* Its GPU reports that. */
    nvml_add_instance_gauges(instance);
}

/* Slots start again on each GPU; the index that `take` gets is unique on the host. */
static void each_instance(struct nvml_gpu *gpu,
                          void (*take)(struct nvml_gpu *, struct nvml_device *, int index))
{
    uint32_t enabled, pending, slots;

    if (NVML(DeviceGetMigMode, gpu->handle, &enabled, &pending) == NVML_OK && enabled &&
        NVML(DeviceGetMaxMigDeviceCount, gpu->handle, &slots) == NVML_OK) {
        for (uint32_t slot = 0; slot < MIN(slots, INSTANCES_MAX); slot++) {
            struct nvml_device *handle;
            if (NVML(DeviceGetMigDeviceHandleByIndex, gpu->handle, slot, &handle) == NVML_OK)
                take(gpu, handle, gpu->index * MIG_INDICES_PER_GPU + (int)slot);
        }
    }
}

static void preview_gpu(void *state)
{
    struct nvml_gpu *gpu = state;
    struct device device = device_new(DEVICE_GPU, VENDOR_NVIDIA, gpu->index);

    device.lost = NVML(DeviceGetHandleByIndex_v2, (uint32_t)gpu->index, &gpu->handle) != NVML_OK;
    if (!device.lost) {
        device = identify(gpu->handle, DEVICE_GPU, gpu->index);
        each_instance(gpu, preview_instance);
    }
    gpu->registry->preview(gpu->registry, &device);
}

static void find_instances(void *state)
{
    struct nvml_gpu *gpu = state;

    each_instance(gpu, add_instance);
    nvml_add_processes(gpu);
}

static void find_far_ends(const struct nvml_gpu *gpu, struct device *device)
{
    for (uint32_t link = 0, up; link < NVML_LINKS_MAX; link++) {
        struct nvml_pci pci;
        struct device far = {.pci = "switch"};
        size_t used = strlen(device->links);
        if (NVML(DeviceGetNvLinkState, gpu->handle, link, &up) != NVML_OK || !up)
            continue;
        /* Behind newer switches the far end has no address. */
        if (NVML(DeviceGetNvLinkRemotePciInfo_v2, gpu->handle, link, &pci) == NVML_OK) {
            pci.address[sizeof pci.address - 1] = '\0';
            device_set_pci(&far, pci.address);
        }
        if (!strstr(device->links, far.pci))
            text_format(device->links + used, sizeof device->links - used, "%s%s", used ? "," : "",
                        far.pci);
    }
}

/* A GPU that is not open keeps its index, or those after it would be taken for their neighbours. */
static int add_unopened(struct nvml_gpu *gpu)
{
    struct device device = device_new(DEVICE_GPU, VENDOR_NVIDIA, gpu->index);

    device.lost = true;
    return gpu->registry->add_device(gpu->registry, &device);
}

static void report_failure(struct nvml_gpu *gpu, enum nvml_status status)
{
    sensor_note(gpu->registry, -1, "sensor-failed", "GPU %d cannot be opened: %s.", gpu->index,
                nvml_status_text(status));
    gpu->id = add_unopened(gpu);
    if (gpu->id >= 0)
        nvml_gpu_check_status(gpu, NVML_GPU_LOST);
}

/* This runs after open_gpu() has returned, or has been found to hang. */
static void check_opened(void *state)
{
    struct nvml_gpu *gpu = state;

    if (!gpu->open_finished)
        add_unopened(gpu);
}

static void add_gpu(struct nvml_gpu *gpu)
{
    struct registry *registry = gpu->registry;
    struct nvml_pci pci;
    int32_t major, minor;
    enum nvml_status status = NVML(DeviceGetHandleByIndex_v2, (uint32_t)gpu->index, &gpu->handle);

    /* The count includes GPUs that a scheduler keeps from us. */
    if (status != NVML_OK && status != NVML_DENIED)
        report_failure(gpu, status);
    if (status != NVML_OK)
        return;

    struct device device = identify(gpu->handle, DEVICE_GPU, gpu->index);
    get_text(nvml.DeviceGetSerial, gpu->handle, device.serial, sizeof device.serial);
    get_text(nvml.DeviceGetVbiosVersion, gpu->handle, device.vbios, sizeof device.vbios);
    TEXT_COPY(device.driver, gpu->driver);
    if (NVML(DeviceGetPciInfo_v3, gpu->handle, &pci) == NVML_OK) {
        pci.address[sizeof pci.address - 1] = '\0';
        device_set_pci(&device, pci.address);
    }
    /* NVML counts SMs only for MIG instances. */
    if (NVML(DeviceGetCudaComputeCapability, gpu->handle, &major, &minor) == NVML_OK)
        device_set_processors(&device, -1, major, minor);

    if (registry->wants_links)
        find_far_ends(gpu, &device);
    gpu->id = registry->add_device(registry, &device);
    if (gpu->id < 0)
        return;
    nvml_add_gauges(gpu);
    registry->discover(registry, "Listing MIG instances", find_instances, gpu);
    registry->discover(registry, "Asking for GPM support", nvml_find_links, gpu);
    registry->discover(registry, "Registering for Xid events", nvml_find_xids, gpu);
}

static void open_gpu(void *state)
{
    struct nvml_gpu *gpu = state;

    add_gpu(gpu);
    gpu->open_finished = true;
}

static struct nvml_gpu *new_gpu(struct registry *registry, uint32_t index)
{
    struct nvml_gpu *gpu = memory_new(sizeof *gpu);

    gpu->registry = registry;
    gpu->index = (int)index;
    TEXT_FORMAT(gpu->opening, "Opening NVIDIA GPU %u", index);
    return gpu;
}

static const char *advice(enum nvml_status status)
{
    if (status == NVML_LIBRARY_MISMATCH)
        return " The driver was updated while running; a reboot should cure that.";
    return status == NVML_NO_DRIVER ? " Does nvidia-smi work on this host?" : "";
}

void nvml_find(void *state)
{
    struct registry *registry = state;
    char driver[NVML_TEXT_SIZE + 1] = "";
    uint32_t count = 0;

    if (!nvml_library_open())
        return;
    enum nvml_status status = nvml.Init_v2 ? nvml.Init_v2() : NVML_NO_FUNCTION;
    if (status == NVML_OK)
        status = NVML(DeviceGetCount_v2, &count);
    if (status != NVML_OK) {
        sensor_note(registry, -1, "sensor-failed", "NVIDIA GPUs cannot be read: %s.%s",
                    nvml_status_text(status), advice(status));
        return;
    }

    if (NVML(SystemGetDriverVersion, driver, NVML_TEXT_SIZE) != NVML_OK)
        *driver = '\0';
    for (uint32_t index = 0; registry->preview && index < MIN(count, GPUS_MAX); index++) {
        struct nvml_gpu *gpu = new_gpu(registry, index);
        registry->discover(registry, gpu->opening, preview_gpu, gpu);
    }
    for (uint32_t index = 0; index < MIN(count, GPUS_MAX); index++) {
        struct nvml_gpu *gpu = new_gpu(registry, index);
        TEXT_COPY(gpu->driver, driver);
        registry->discover(registry, gpu->opening, open_gpu, gpu);
        registry->discover(registry, "Checking an NVIDIA GPU", check_opened, gpu);
    }
}
