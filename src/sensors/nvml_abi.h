/* The facts about NVML's binary interface that gpuwhy relies on, so that it builds without the
 * CUDA toolkit. tests/conformance/nvml.cpp checks each one against the real nvml.h. */
#pragma once

#include <stdint.h>

enum nvml_status {
    NVML_OK = 0,
    NVML_BAD_ARGUMENT = 2,
    NVML_UNSUPPORTED = 3,
    NVML_DENIED = 4,
    NVML_NOT_FOUND = 6,
    NVML_BUFFER_SMALL = 7,
    NVML_NO_DRIVER = 9,
    NVML_TIMED_OUT = 10,
    NVML_NO_FUNCTION = 13,
    NVML_GPU_LOST = 15,
    NVML_LIBRARY_MISMATCH = 18,
    NVML_BAD_VERSION = 25,
    NVML_WITHDRAWN = 26,
    NVML_FAILED = 999,
};

enum {
    NVML_TEXT_SIZE = 96,
    NVML_LINKS_MAX = 18,
    NVML_SENSOR_GPU = 0,
    NVML_SM_CLOCK = 1,
    NVML_MEMORY_CLOCK = 2,
    NVML_PCIE_TX = 0,
    NVML_PCIE_RX = 1,
    NVML_ECC_CORRECTED = 0,
    NVML_ECC_UNCORRECTED = 1,
    NVML_ECC_SINCE_BOOT = 0,
    NVML_PSTATE_LAST = 15,
    NVML_EVENT_XID = 8,
    NVML_GPM_VERSION = 1,
    NVML_GPM_SLOTS = 333,
};

enum nvml_field_id {
    NVML_FIELD_MEMORY_TEMPERATURE = 82,
    NVML_FIELD_NVLINK_TX_KIB = 138,
    NVML_FIELD_NVLINK_RX_KIB = 139,
    NVML_FIELD_POWER_INSTANT = 186,
    NVML_FIELD_NVLINK_TX_BYTES = 202,
    NVML_FIELD_NVLINK_RX_BYTES = 204,
};

enum nvml_value_type {
    NVML_DOUBLE,
    NVML_U32,
    NVML_ULONG,
    NVML_U64,
    NVML_I64,
    NVML_I32,
    NVML_U16,
};

enum nvml_gpm_id {
    NVML_GPM_SM = 2,
    NVML_GPM_OCCUPANCY = 3,
    NVML_GPM_TENSOR = 5,
    NVML_GPM_DRAM = 10,
    NVML_GPM_PCIE_TX = 20,
    NVML_GPM_PCIE_RX = 21,
    NVML_GPM_NVLINK_RX = 60,
    NVML_GPM_NVLINK_TX = 61,
};

#define NVML_ALL_LINKS UINT32_MAX
#define NVML_VERSION_OF(type, version) ((uint32_t)sizeof(type) | (version) << 24)

struct nvml_device;
struct nvml_event_set;
struct nvml_gpm_sample;

struct nvml_pci {
    char short_address[16];
    uint32_t domain, bus, device, device_id, subsystem_id;
    char address[32];
};

struct nvml_utilisation {
    uint32_t gpu, memory;
};

struct nvml_memory {
    uint64_t total, free, used;
};

struct nvml_memory_v2 {
    uint32_t version;
    uint64_t total, reserved, free, used;
};

struct nvml_temperature {
    uint32_t version, sensor;
    int32_t celsius;
};

struct nvml_field {
    uint32_t id, scope;
    int64_t timestamp, latency;
    uint32_t type;
    enum nvml_status status;
    union {
        double real;
        uint16_t u16;
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
    } value;
};

struct nvml_process_v1 {
    uint32_t pid;
    uint64_t memory;
};

struct nvml_process {
    uint32_t pid;
    uint64_t memory;
    uint32_t gpu_instance, compute_instance;
};

struct nvml_event {
    struct nvml_device *device;
    uint64_t type, data;
    uint32_t gpu_instance, compute_instance;
};

struct nvml_gpm_support {
    uint32_t version, supported;
};

struct nvml_gpm_metric {
    uint32_t id;
    enum nvml_status status;
    double value;
    char *names[3];
};

struct nvml_gpm_request {
    uint32_t version, count;
    struct nvml_gpm_sample *earlier, *later;
    struct nvml_gpm_metric metrics[NVML_GPM_SLOTS];
};

/* Each function, less its "nvml" prefix, and its parameters. All return an nvml_status. */
/* clang-format off */
#define NVML_FUNCTIONS(X) \
    X(Init_v2, void) \
    X(SystemGetDriverVersion, char *, uint32_t) \
    X(DeviceGetCount_v2, uint32_t *) \
    X(DeviceGetHandleByIndex_v2, uint32_t, struct nvml_device **) \
    X(DeviceGetName, struct nvml_device *, char *, uint32_t) \
    X(DeviceGetUUID, struct nvml_device *, char *, uint32_t) \
    X(DeviceGetMinorNumber, struct nvml_device *, uint32_t *) \
    X(DeviceGetSerial, struct nvml_device *, char *, uint32_t) \
    X(DeviceGetVbiosVersion, struct nvml_device *, char *, uint32_t) \
    X(DeviceGetCudaComputeCapability, struct nvml_device *, int32_t *, int32_t *) \
    X(DeviceGetPciInfo_v3, struct nvml_device *, struct nvml_pci *) \
    X(DeviceGetUtilizationRates, struct nvml_device *, struct nvml_utilisation *) \
    X(DeviceGetMemoryInfo, struct nvml_device *, struct nvml_memory *) \
    X(DeviceGetMemoryInfo_v2, struct nvml_device *, struct nvml_memory_v2 *) \
    X(DeviceGetFieldValues, struct nvml_device *, int32_t, struct nvml_field *) \
    X(DeviceGetPowerUsage, struct nvml_device *, uint32_t *) \
    X(DeviceGetEnforcedPowerLimit, struct nvml_device *, uint32_t *) \
    X(DeviceGetTotalEnergyConsumption, struct nvml_device *, uint64_t *) \
    X(DeviceGetTemperature, struct nvml_device *, uint32_t, uint32_t *) \
    X(DeviceGetTemperatureV, struct nvml_device *, struct nvml_temperature *) \
    X(DeviceGetFanSpeed, struct nvml_device *, uint32_t *) \
    X(DeviceGetClockInfo, struct nvml_device *, uint32_t, uint32_t *) \
    X(DeviceGetMaxClockInfo, struct nvml_device *, uint32_t, uint32_t *) \
    X(DeviceGetPerformanceState, struct nvml_device *, uint32_t *) \
    X(DeviceGetCurrentClocksEventReasons, struct nvml_device *, uint64_t *) \
    X(DeviceGetCurrentClocksThrottleReasons, struct nvml_device *, uint64_t *) \
    X(DeviceGetTotalEccErrors, struct nvml_device *, uint32_t, uint32_t, uint64_t *) \
    X(DeviceGetPcieThroughput, struct nvml_device *, uint32_t, uint32_t *) \
    X(DeviceGetCurrPcieLinkGeneration, struct nvml_device *, uint32_t *) \
    X(DeviceGetCurrPcieLinkWidth, struct nvml_device *, uint32_t *) \
    X(DeviceGetMaxPcieLinkGeneration, struct nvml_device *, uint32_t *) \
    X(DeviceGetMaxPcieLinkWidth, struct nvml_device *, uint32_t *) \
    X(DeviceGetNvLinkState, struct nvml_device *, uint32_t, uint32_t *) \
    X(DeviceGetNvLinkRemotePciInfo_v2, struct nvml_device *, uint32_t, struct nvml_pci *) \
    X(DeviceGetMigMode, struct nvml_device *, uint32_t *, uint32_t *) \
    X(DeviceGetMaxMigDeviceCount, struct nvml_device *, uint32_t *) \
    X(DeviceGetMigDeviceHandleByIndex, struct nvml_device *, uint32_t, struct nvml_device **) \
    X(DeviceGetGpuInstanceId, struct nvml_device *, uint32_t *) \
    X(DeviceGetComputeRunningProcesses, struct nvml_device *, uint32_t *, struct nvml_process_v1 *) \
    X(DeviceGetComputeRunningProcesses_v2, struct nvml_device *, uint32_t *, struct nvml_process *) \
    X(DeviceGetComputeRunningProcesses_v3, struct nvml_device *, uint32_t *, struct nvml_process *) \
    X(DeviceGetGraphicsRunningProcesses, struct nvml_device *, uint32_t *, struct nvml_process_v1 *) \
    X(DeviceGetGraphicsRunningProcesses_v2, struct nvml_device *, uint32_t *, struct nvml_process *) \
    X(DeviceGetGraphicsRunningProcesses_v3, struct nvml_device *, uint32_t *, struct nvml_process *) \
    X(DeviceGetMPSComputeRunningProcesses, struct nvml_device *, uint32_t *, struct nvml_process_v1 *) \
    X(DeviceGetMPSComputeRunningProcesses_v2, struct nvml_device *, uint32_t *, struct nvml_process *) \
    X(DeviceGetMPSComputeRunningProcesses_v3, struct nvml_device *, uint32_t *, struct nvml_process *) \
    X(EventSetCreate, struct nvml_event_set **) \
    X(DeviceRegisterEvents, struct nvml_device *, uint64_t, struct nvml_event_set *) \
    X(EventSetWait_v2, struct nvml_event_set *, struct nvml_event *, uint32_t) \
    X(GpmQueryDeviceSupport, struct nvml_device *, struct nvml_gpm_support *) \
    X(GpmSampleAlloc, struct nvml_gpm_sample **) \
    X(GpmSampleGet, struct nvml_device *, struct nvml_gpm_sample *) \
    X(GpmMetricsGet, struct nvml_gpm_request *)
/* clang-format on */
