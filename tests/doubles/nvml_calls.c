/* The functions of libnvidia-ml.so.1, as a driver of version DRIVER has them. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nvml_model.h"

#define MIB (UINT64_C(1) << 20)
#define TOTAL_MEMORY (81920 * MIB)
#define RESERVED_MEMORY (600 * MIB)
#define MS 1e-3

/* The compiler holds each definition to the product's own declaration. */
#define X(name, ...) enum nvml_status nvml##name(__VA_ARGS__);
NVML_FUNCTIONS(X)
#undef X

/* Starts a call; returns from it if a fault strikes. */
#define ENTER_OR_RETURN(device, cost)                                \
    do {                                                             \
        enum nvml_status status = sim_enter(__func__, device, cost); \
        if (status != NVML_OK)                                       \
            return status;                                           \
    } while (0)

/* A call that gives one number. */
#define GETTER(name, type, cost, supported, value)                                                 \
    enum nvml_status nvml##name(struct nvml_device *device, type *out) /* NOLINT(*-parentheses) */ \
    {                                                                                              \
        ENTER_OR_RETURN(device, cost);                                                             \
        if (!(supported))                                                                          \
            return NVML_UNSUPPORTED;                                                               \
        *out = (type)(value);                                                                      \
        return NVML_OK;                                                                            \
    }

static struct nvml_device devices[SIM_GPUS_MAX][1 + SIM_INSTANCES];
static bool hopper, geforce, mig, nvlink5, mixed;
static uint32_t count;

static bool has_mig(const struct nvml_device *device)
{
    return mig && device->index == 0;
}

static enum nvml_status give_text(char *out, uint32_t size, const char *text)
{
    return (uint32_t)snprintf(out, size, "%s", text) < size ? NVML_OK : NVML_BUFFER_SMALL;
}

enum nvml_status nvmlInit_v2(void)
{
    sim_start();
    ENTER_OR_RETURN(NULL, 0);
    count = (uint32_t)sim_number("gpus", 2);
    hopper = sim_setting("gpm") != NULL;
    geforce = sim_setting("geforce") != NULL;
    mig = sim_setting("mig") != NULL;
    nvlink5 = sim_setting("nvlink5") != NULL;
    mixed = sim_setting("mixed") != NULL;
    for (int gpu = 0; gpu < SIM_GPUS_MAX; gpu++) {
        for (int instance = 0; instance <= SIM_INSTANCES; instance++)
            devices[gpu][instance] = (struct nvml_device){gpu, instance};
    }
    return (enum nvml_status)sim_number("init", NVML_OK);
}

enum nvml_status nvmlInitWithFlags(uint32_t flags)
{
    (void)flags;
    return nvmlInit_v2();
}

enum nvml_status nvmlShutdown(void)
{
    return NVML_OK;
}

const char *nvmlErrorString(enum nvml_status status)
{
    return status == NVML_NO_DRIVER          ? "Driver Not Loaded"
           : status == NVML_LIBRARY_MISMATCH ? "Driver/library version mismatch"
           : status == NVML_GPU_LOST         ? "GPU is lost"
           : status == NVML_UNSUPPORTED      ? "Not Supported"
                                             : "Unknown Error";
}

enum nvml_status nvmlSystemGetDriverVersion(char *out, uint32_t size)
{
    char text[32];
    snprintf(text, sizeof text, "%d.00.00", DRIVER);
    return give_text(out, size, text);
}

enum nvml_status nvmlDeviceGetCount_v2(uint32_t *out)
{
    *out = count;
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetHandleByIndex_v2(uint32_t index, struct nvml_device **out)
{
    if (index >= count || index >= SIM_GPUS_MAX)
        return NVML_BAD_ARGUMENT;
    ENTER_OR_RETURN(&devices[index][0], 0);
    *out = &devices[index][0];
    return index == sim_number("denied", -1) ? NVML_DENIED : NVML_OK;
}

enum nvml_status nvmlDeviceGetName(struct nvml_device *device, char *out, uint32_t size)
{
    const char *name = sim_setting("name");

    ENTER_OR_RETURN(device, 0);
    if (device->instance || (mixed && device->index % 2))
        name = device->instance ? "Simulated MIG 3g.40gb" : "Simulated Small";
    return give_text(out, size, name ? name : "Simulated");
}

enum nvml_status nvmlDeviceGetUUID(struct nvml_device *device, char *out, uint32_t size)
{
    char text[64];

    ENTER_OR_RETURN(device, 0);
    snprintf(text, sizeof text, "%s-%02x%02xabcd-0000-4000-8000-%012x",
             device->instance ? "MIG" : "GPU", device->index, device->instance,
             (unsigned)sim_number("host", 0));
    return give_text(out, size, text);
}

enum nvml_status nvmlDeviceGetMinorNumber(struct nvml_device *device, uint32_t *out)
{
    const char *digits = sim_setting("minors");

    ENTER_OR_RETURN(device, 0);
    bool is_set = digits && (size_t)device->index < strlen(digits);
    *out = (uint32_t)(is_set ? digits[device->index] - '0' : device->index);
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetSerial(struct nvml_device *device, char *out, uint32_t size)
{
    char text[32];

    ENTER_OR_RETURN(device, 0);
    snprintf(text, sizeof text, "13200000000%02d", device->index);
    return geforce ? NVML_UNSUPPORTED : give_text(out, size, text);
}

enum nvml_status nvmlDeviceGetVbiosVersion(struct nvml_device *device, char *out, uint32_t size)
{
    ENTER_OR_RETURN(device, 0);
    return give_text(out, size, "92.00.00.00.01");
}

enum nvml_status nvmlDeviceGetCudaComputeCapability(struct nvml_device *device, int32_t *major,
                                                    int32_t *minor)
{
    ENTER_OR_RETURN(device, 0);
    *major = 8;
    *minor = 0;
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = (struct nvml_pci){.bus = 0x1a + (uint32_t)device->index, .device_id = 0x20b210de};
    snprintf(out->short_address, sizeof out->short_address, "0000:%02X:00.0", out->bus & 0xff);
    snprintf(out->address, sizeof out->address, "00000000:%02X:00.0", out->bus);
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetUtilizationRates(struct nvml_device *device,
                                               struct nvml_utilisation *out)
{
    uint32_t busy = sim_state(device).utilisation;

    ENTER_OR_RETURN(device, busy ? 0 : 0.65 * MS);
    *out = (struct nvml_utilisation){busy, busy / 3};
    return has_mig(device) ? NVML_UNSUPPORTED : NVML_OK;
}

enum nvml_status nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *out)
{
    ENTER_OR_RETURN(device, 0);
    uint64_t used = sim_state(device).memory + RESERVED_MEMORY;
    *out = (struct nvml_memory){TOTAL_MEMORY, TOTAL_MEMORY - used, used};
    return NVML_OK;
}

static enum nvml_status read_field(struct nvml_device *device, struct nvml_field *field)
{
    bool all_links = field->scope == NVML_ALL_LINKS;
    double sent = field->id == NVML_FIELD_NVLINK_TX_KIB || field->id == NVML_FIELD_NVLINK_TX_BYTES;
    enum nvml_status status;

    field->type = NVML_U64;
    switch (field->id) {
    case NVML_FIELD_POWER_INSTANT:
        /* NOLINTNEXTLINE(*.DeadStores): it is dead only in the doubles of old drivers */
        status = sim_enter("FieldPower", device, 0.003 * MS);
        field->type = NVML_U32;
        field->value.u64 = UINT64_MAX; /* The upper half of the union is not cleared. */
        field->value.u32 = (uint32_t)(sim_state(device).watts * 1000 + 0.5);
        return DRIVER < 530 || field->scope != 0 ? NVML_UNSUPPORTED : status;
    case NVML_FIELD_MEMORY_TEMPERATURE:
        status = sim_enter("FieldMemoryTemperature", device, geforce ? 1.2 * MS : 0);
        field->type = NVML_U32;
        field->value.u32 = (uint32_t)sim_state(device).celsius + 5;
        return geforce ? NVML_UNSUPPORTED : status;
    case NVML_FIELD_NVLINK_TX_KIB:
    case NVML_FIELD_NVLINK_RX_KIB:
        field->value.u64 = (uint64_t)(sim_time() * (1 + sent) * 1024 * 1024 * (all_links ? 4 : 1));
        return geforce || nvlink5 ? NVML_UNSUPPORTED : NVML_OK;
    case NVML_FIELD_NVLINK_TX_BYTES:
    case NVML_FIELD_NVLINK_RX_BYTES:
        field->value.u64 = (uint64_t)(sim_time() * (1 + sent) * 1024 * 1024 * 1024);
        return nvlink5 && !all_links ? NVML_OK : NVML_UNSUPPORTED;
    default:
        return NVML_UNSUPPORTED;
    }
}

enum nvml_status nvmlDeviceGetFieldValues(struct nvml_device *device, int32_t size,
                                          struct nvml_field *fields)
{
    ENTER_OR_RETURN(device, 0);
    for (int32_t i = 0; i < size; i++)
        fields[i].status = read_field(device, &fields[i]);
    return NVML_OK;
}

GETTER(DeviceGetPowerUsage, uint32_t, 0, true,
       (DRIVER < 530 ? sim_state(device).watts : sim_state(device).mean_watts) * 1000 + 0.5)
GETTER(DeviceGetEnforcedPowerLimit, uint32_t, 0, true, 400000)
GETTER(DeviceGetTotalEnergyConsumption, uint64_t, 2.6 * MS, true, sim_state(device).joules * 1000)
GETTER(DeviceGetFanSpeed, uint32_t, 0.4 * MS, geforce, 104)
GETTER(DeviceGetPerformanceState, uint32_t, 0, true, sim_state(device).utilisation ? 0 : 8)
GETTER(DeviceGetCurrentClocksThrottleReasons, uint64_t, 0, true,
       sim_state(device).utilisation ? 4 : 1)
GETTER(DeviceGetCurrPcieLinkGeneration, uint32_t, 0, true, sim_state(device).utilisation ? 4 : 1)
GETTER(DeviceGetCurrPcieLinkWidth, uint32_t, 0, true, 8)
GETTER(DeviceGetMaxPcieLinkGeneration, uint32_t, 0, true, 5)
GETTER(DeviceGetMaxPcieLinkWidth, uint32_t, 0, true, 16)

enum nvml_status nvmlDeviceGetTemperature(struct nvml_device *device, uint32_t sensor,
                                          uint32_t *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = (uint32_t)sim_state(device).celsius;
    return sensor == NVML_SENSOR_GPU ? NVML_OK : NVML_BAD_ARGUMENT;
}

enum nvml_status nvmlDeviceGetMaxClockInfo(struct nvml_device *device, uint32_t clock,
                                           uint32_t *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = clock == NVML_MEMORY_CLOCK ? 1593 : 1410;
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetClockInfo(struct nvml_device *device, uint32_t clock, uint32_t *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = clock == NVML_MEMORY_CLOCK ? 1593
           : clock == NVML_SM_CLOCK   ? sim_state(device).sm_clock
                                      : 1275;
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetTotalEccErrors(struct nvml_device *device, uint32_t kind,
                                             uint32_t since, uint64_t *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = (kind == NVML_ECC_CORRECTED ? 3 : 0) + (since == NVML_ECC_SINCE_BOOT ? 0 : 100);
    return geforce ? NVML_UNSUPPORTED : NVML_OK;
}

enum nvml_status nvmlDeviceGetPcieThroughput(struct nvml_device *device, uint32_t direction,
                                             uint32_t *out)
{
    ENTER_OR_RETURN(device, 20 * MS);
    struct sim_state state = sim_state(device);
    *out = (uint32_t)((direction == NVML_PCIE_TX ? state.pcie_tx : state.pcie_rx) / 1024);
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetNvLinkState(struct nvml_device *device, uint32_t link, uint32_t *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = link < 4;
    return geforce ? NVML_UNSUPPORTED : link < 6 ? NVML_OK : NVML_BAD_ARGUMENT;
}

/* Under MIG, all the processes are on the first instance, and the whole GPU's list is denied. */
static enum nvml_status list_processes(struct nvml_device *device, char type, uint32_t *size,
                                       void *entries, size_t entry_size)
{
    struct sim_job jobs[SIM_JOBS_MAX];
    uint32_t found = 0;

    enum nvml_status status = sim_enter("RunningProcesses", device, 0.2 * MS);
    if (status != NVML_OK)
        return status;
    if (has_mig(device) && !device->instance)
        return NVML_DENIED;
    for (int i = 0, all = device->instance > 1 ? 0 : sim_jobs(jobs); i < all; i++) {
        struct nvml_process_v1 entry = {(uint32_t)jobs[i].pid,
                                        jobs[i].mebibytes < 0 ? UINT64_MAX
                                                              : (uint64_t)jobs[i].mebibytes * MIB};
        if (jobs[i].gpu != device->index || jobs[i].type != type || found++ >= *size)
            continue;
        char *slot = (char *)entries + (found - 1) * entry_size;
        memset(slot, 0xff, entry_size);
        memcpy(slot, &entry, sizeof entry);
    }
    bool fits = found <= *size;
    *size = found;
    return fits ? NVML_OK : NVML_BUFFER_SMALL;
}

#define LISTER(name, type, entry, entry_size)                                        \
    enum nvml_status nvmlDeviceGet##name(struct nvml_device *device, uint32_t *size, \
                                         struct entry *out)                          \
    {                                                                                \
        return list_processes(device, type, size, out, entry_size);                  \
    }

LISTER(ComputeRunningProcesses, 'C', nvml_process_v1, sizeof *out)
LISTER(GraphicsRunningProcesses, 'G', nvml_process_v1, sizeof *out)

struct nvml_event_set {
    struct nvml_device *device;
    bool delivered;
};

enum nvml_status nvmlEventSetCreate(struct nvml_event_set **out)
{
    *out = calloc(1, sizeof **out);
    return NVML_OK;
}

enum nvml_status nvmlDeviceRegisterEvents(struct nvml_device *device, uint64_t types,
                                          struct nvml_event_set *set)
{
    ENTER_OR_RETURN(device, 0);
    set->device = device;
    return types == NVML_EVENT_XID ? NVML_OK : NVML_UNSUPPORTED;
}

#if DRIVER >= 535

enum nvml_status nvmlEventSetWait_v2(struct nvml_event_set *set, struct nvml_event *out,
                                     uint32_t timeout)
{
    (void)timeout;
    ENTER_OR_RETURN(set->device, 0);
    if (set->delivered || set->device->index != 0 || !sim_setting("xid") || sim_time() < 0.2)
        return NVML_TIMED_OUT;
    set->delivered = true;
    *out = (struct nvml_event){set->device, NVML_EVENT_XID, (uint64_t)sim_number("xid", 0),
                               UINT_MAX, UINT_MAX};
    return NVML_OK;
}

enum nvml_status nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device, struct nvml_memory_v2 *out)
{
    ENTER_OR_RETURN(device, 0);
    if (out->version != 0x02000028)
        return NVML_BAD_VERSION;
    out->total = device->instance ? TOTAL_MEMORY / 2 : TOTAL_MEMORY;
    out->reserved = RESERVED_MEMORY;
    out->used = device->instance > 1 ? 16 * MIB : sim_state(device).memory;
    out->free = out->total - out->used - out->reserved;
    return NVML_OK;
}

#define V3_ENTRY_SIZE (DRIVER == 535 ? 32 : sizeof *out)
LISTER(ComputeRunningProcesses_v3, 'C', nvml_process, V3_ENTRY_SIZE)
LISTER(GraphicsRunningProcesses_v3, 'G', nvml_process, V3_ENTRY_SIZE)
LISTER(MPSComputeRunningProcesses_v3, 'M', nvml_process, V3_ENTRY_SIZE)
GETTER(DeviceGetMaxMigDeviceCount, uint32_t, 0, true, has_mig(device) ? 7 : 0)
GETTER(DeviceGetGpuInstanceId, uint32_t, 0, device->instance, device->instance)

enum nvml_status nvmlDeviceGetConfComputeMemSizeInfo(void)
{
    return NVML_UNSUPPORTED;
}

enum nvml_status nvmlDeviceGetMigMode(struct nvml_device *device, uint32_t *now, uint32_t *pending)
{
    ENTER_OR_RETURN(device, 0);
    *now = *pending = has_mig(device);
    return geforce ? NVML_UNSUPPORTED : NVML_OK;
}

/* The instances are in slots 0 and 2, with a hole between. */
enum nvml_status nvmlDeviceGetMigDeviceHandleByIndex(struct nvml_device *device, uint32_t slot,
                                                     struct nvml_device **out)
{
    if (!has_mig(device) || (slot != 0 && slot != 2))
        return NVML_NOT_FOUND;
    *out = &devices[device->index][1 + slot / 2];
    return NVML_OK;
}

struct nvml_gpm_sample {
    double time;
    struct nvml_device *device;
};

enum nvml_status nvmlGpmQueryDeviceSupport(struct nvml_device *device, struct nvml_gpm_support *out)
{
    ENTER_OR_RETURN(device, 0);
    out->supported = hopper;
    return out->version == NVML_GPM_VERSION ? NVML_OK : NVML_BAD_VERSION;
}

enum nvml_status nvmlGpmSampleAlloc(struct nvml_gpm_sample **out)
{
    *out = calloc(1, sizeof **out);
    return NVML_OK;
}

enum nvml_status nvmlGpmSampleGet(struct nvml_device *device, struct nvml_gpm_sample *out)
{
    ENTER_OR_RETURN(device, 0);
    *out = (struct nvml_gpm_sample){sim_time(), device};
    return hopper ? NVML_OK : NVML_UNSUPPORTED;
}

enum nvml_status nvmlGpmMetricsGet(struct nvml_gpm_request *request)
{
    if (request->version != NVML_GPM_VERSION || !request->earlier->device ||
        !request->later->device || request->later->time - request->earlier->time < 0.1)
        return NVML_BAD_ARGUMENT;
    ENTER_OR_RETURN(request->later->device, 0);

    struct sim_state state = sim_state(request->later->device);
    const double values[] = {
        [NVML_GPM_SM] = state.utilisation * 0.9,
        [NVML_GPM_OCCUPANCY] = state.utilisation * 0.4,
        [NVML_GPM_TENSOR] = state.utilisation * 0.5,
        [NVML_GPM_DRAM] = state.utilisation * 0.3,
        [NVML_GPM_PCIE_TX] = state.pcie_tx / MIB,
        [NVML_GPM_PCIE_RX] = state.pcie_rx / MIB,
        [NVML_GPM_NVLINK_RX] = 4096,
        [NVML_GPM_NVLINK_TX] = 8192,
    };
    for (struct nvml_gpm_metric *metric = request->metrics;
         metric < request->metrics + request->count; metric++) {
        bool known = metric->id < sizeof values / sizeof *values;
        metric->status = known ? NVML_OK : NVML_UNSUPPORTED;
        metric->value = known ? values[metric->id] : 0;
    }
    return NVML_OK;
}

#endif
#if DRIVER >= 590

GETTER(DeviceGetCurrentClocksEventReasons, uint64_t, 0, true, sim_state(device).utilisation ? 4 : 1)

enum nvml_status nvmlDeviceGetRunningProcessDetailList(void)
{
    return NVML_UNSUPPORTED;
}

enum nvml_status nvmlDeviceGetTemperatureV(struct nvml_device *device, struct nvml_temperature *out)
{
    ENTER_OR_RETURN(device, 0);
    out->celsius = (int32_t)sim_state(device).celsius;
    return out->version == 0x0100000c ? NVML_OK : NVML_BAD_VERSION;
}

#endif

/* GPUs are linked in pairs. */
enum nvml_status nvmlDeviceGetNvLinkRemotePciInfo_v2(struct nvml_device *device, uint32_t link,
                                                     struct nvml_pci *out)
{
    struct nvml_device *peer;
    enum nvml_status status = nvmlDeviceGetHandleByIndex_v2((uint32_t)device->index ^ 1, &peer);

    (void)link;
    return status == NVML_OK ? nvmlDeviceGetPciInfo_v3(peer, out) : status;
}
