// Compiles only if src/sensors/nvml_abi.h agrees with NVIDIA's nvml.h. It is C++ so that templates
// can take each function's signature apart.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <climits>
#include <cstddef>
#include <type_traits>

#include "sensors/nvml_abi.h"

#define SAME(ours, theirs) static_assert((long long)(ours) == (long long)(theirs), #ours)

SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_BAD_ARGUMENT, NVML_ERROR_INVALID_ARGUMENT);
SAME(NVML_UNSUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_DENIED, NVML_ERROR_NO_PERMISSION);
SAME(NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NVML_BUFFER_SMALL, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_TIMED_OUT, NVML_ERROR_TIMEOUT);
SAME(NVML_NO_FUNCTION, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_GPU_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_LIBRARY_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NVML_BAD_VERSION, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME(NVML_WITHDRAWN, NVML_ERROR_DEPRECATED);
SAME(NVML_FAILED, NVML_ERROR_UNKNOWN);

SAME(NVML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(NVML_LINKS_MAX, NVML_NVLINK_MAX_LINKS);
SAME(NVML_SENSOR_GPU, NVML_TEMPERATURE_GPU);
SAME(NVML_SM_CLOCK, NVML_CLOCK_SM);
SAME(NVML_MEMORY_CLOCK, NVML_CLOCK_MEM);
SAME(NVML_PCIE_TX, NVML_PCIE_UTIL_TX_BYTES);
SAME(NVML_PCIE_RX, NVML_PCIE_UTIL_RX_BYTES);
SAME(NVML_ECC_CORRECTED, NVML_MEMORY_ERROR_TYPE_CORRECTED);
SAME(NVML_ECC_UNCORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME(NVML_ECC_SINCE_BOOT, NVML_VOLATILE_ECC);
SAME(NVML_PSTATE_LAST, NVML_PSTATE_15);
SAME(NVML_EVENT_XID, nvmlEventTypeXidCriticalError);
SAME(NVML_GPM_VERSION, NVML_GPM_METRICS_GET_VERSION);
SAME(NVML_GPM_VERSION, NVML_GPM_SUPPORT_VERSION);
SAME(NVML_GPM_SLOTS, NVML_GPM_METRIC_MAX);
SAME(NVML_ALL_LINKS, UINT_MAX);
SAME(NVML_VERSION_OF(nvml_memory_v2, 2), nvmlMemory_v2);
SAME(NVML_VERSION_OF(nvml_temperature, 1), nvmlTemperature_v1);

SAME(NVML_FIELD_MEMORY_TEMPERATURE, NVML_FI_DEV_MEMORY_TEMP);
SAME(NVML_FIELD_NVLINK_TX_KIB, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
SAME(NVML_FIELD_NVLINK_RX_KIB, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
SAME(NVML_FIELD_POWER_INSTANT, NVML_FI_DEV_POWER_INSTANT);
SAME(NVML_FIELD_NVLINK_TX_BYTES, NVML_FI_DEV_NVLINK_COUNT_XMIT_BYTES);
SAME(NVML_FIELD_NVLINK_RX_BYTES, NVML_FI_DEV_NVLINK_COUNT_RCV_BYTES);

SAME(NVML_DOUBLE, NVML_VALUE_TYPE_DOUBLE);
SAME(NVML_U32, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME(NVML_ULONG, NVML_VALUE_TYPE_UNSIGNED_LONG);
SAME(NVML_U64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME(NVML_I64, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
SAME(NVML_I32, NVML_VALUE_TYPE_SIGNED_INT);
SAME(NVML_U16, NVML_VALUE_TYPE_UNSIGNED_SHORT);

SAME(NVML_GPM_SM, NVML_GPM_METRIC_SM_UTIL);
SAME(NVML_GPM_OCCUPANCY, NVML_GPM_METRIC_SM_OCCUPANCY);
SAME(NVML_GPM_TENSOR, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME(NVML_GPM_DRAM, NVML_GPM_METRIC_DRAM_BW_UTIL);
SAME(NVML_GPM_PCIE_TX, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
SAME(NVML_GPM_PCIE_RX, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
SAME(NVML_GPM_NVLINK_RX, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC);
SAME(NVML_GPM_NVLINK_TX, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC);

// Whether a value of one type can stand for one of the other in a call.
template <typename Ours, typename Theirs, typename = void> struct alike : std::false_type {
};

template <typename T> constexpr bool is_number = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename Ours, typename Theirs>
struct alike<Ours, Theirs, std::enable_if_t<is_number<Ours> && is_number<Theirs>>>
    : std::bool_constant<sizeof(Ours) == sizeof(Theirs) &&
                         std::is_signed_v<Ours> == std::is_signed_v<Theirs>> {
};

template <typename Ours, typename Theirs> struct alike<Ours *, Theirs *> : alike<Ours, Theirs> {
};

template <typename R, typename... Ours, typename S, typename... Theirs>
struct alike<R(Ours...), S(Theirs...)> : std::conjunction<alike<R, S>, alike<Ours, Theirs>...> {
};

#define PAIR(ours, theirs)                                    \
    template <> struct alike<ours, theirs> : std::true_type { \
    }
#define STRUCT(ours, theirs) \
    PAIR(ours, theirs);      \
    SAME(sizeof(ours), sizeof(theirs))
#define MEMBER(ours, our_member, theirs, their_member)                \
    SAME(offsetof(ours, our_member), offsetof(theirs, their_member)); \
    SAME(sizeof(ours{}.our_member), sizeof(theirs{}.their_member))

PAIR(nvml_device, std::remove_pointer_t<nvmlDevice_t>);
PAIR(nvml_event_set, std::remove_pointer_t<nvmlEventSet_t>);
PAIR(nvml_gpm_sample, std::remove_pointer_t<nvmlGpmSample_t>);

STRUCT(nvml_pci, nvmlPciInfo_t);
MEMBER(nvml_pci, address, nvmlPciInfo_t, busId);
MEMBER(nvml_pci, bus, nvmlPciInfo_t, bus);
STRUCT(nvml_utilisation, nvmlUtilization_t);
MEMBER(nvml_utilisation, gpu, nvmlUtilization_t, gpu);
MEMBER(nvml_utilisation, memory, nvmlUtilization_t, memory);
STRUCT(nvml_memory, nvmlMemory_t);
MEMBER(nvml_memory, total, nvmlMemory_t, total);
MEMBER(nvml_memory, used, nvmlMemory_t, used);
STRUCT(nvml_memory_v2, nvmlMemory_v2_t);
MEMBER(nvml_memory_v2, version, nvmlMemory_v2_t, version);
MEMBER(nvml_memory_v2, total, nvmlMemory_v2_t, total);
MEMBER(nvml_memory_v2, reserved, nvmlMemory_v2_t, reserved);
MEMBER(nvml_memory_v2, used, nvmlMemory_v2_t, used);
STRUCT(nvml_temperature, nvmlTemperature_t);
MEMBER(nvml_temperature, version, nvmlTemperature_t, version);
MEMBER(nvml_temperature, sensor, nvmlTemperature_t, sensorType);
MEMBER(nvml_temperature, celsius, nvmlTemperature_t, temperature);
STRUCT(nvml_field, nvmlFieldValue_t);
MEMBER(nvml_field, id, nvmlFieldValue_t, fieldId);
MEMBER(nvml_field, scope, nvmlFieldValue_t, scopeId);
MEMBER(nvml_field, type, nvmlFieldValue_t, valueType);
MEMBER(nvml_field, status, nvmlFieldValue_t, nvmlReturn);
MEMBER(nvml_field, value, nvmlFieldValue_t, value);
STRUCT(nvml_process_v1, nvmlProcessInfo_v1_t);
MEMBER(nvml_process_v1, pid, nvmlProcessInfo_v1_t, pid);
MEMBER(nvml_process_v1, memory, nvmlProcessInfo_v1_t, usedGpuMemory);
STRUCT(nvml_process, nvmlProcessInfo_t);
MEMBER(nvml_process, pid, nvmlProcessInfo_t, pid);
MEMBER(nvml_process, memory, nvmlProcessInfo_t, usedGpuMemory);
STRUCT(nvml_event, nvmlEventData_t);
MEMBER(nvml_event, device, nvmlEventData_t, device);
MEMBER(nvml_event, type, nvmlEventData_t, eventType);
MEMBER(nvml_event, data, nvmlEventData_t, eventData);
STRUCT(nvml_gpm_support, nvmlGpmSupport_t);
MEMBER(nvml_gpm_support, version, nvmlGpmSupport_t, version);
MEMBER(nvml_gpm_support, supported, nvmlGpmSupport_t, isSupportedDevice);
STRUCT(nvml_gpm_metric, nvmlGpmMetric_t);
MEMBER(nvml_gpm_metric, id, nvmlGpmMetric_t, metricId);
MEMBER(nvml_gpm_metric, status, nvmlGpmMetric_t, nvmlReturn);
MEMBER(nvml_gpm_metric, value, nvmlGpmMetric_t, value);
STRUCT(nvml_gpm_request, nvmlGpmMetricsGet_t);
MEMBER(nvml_gpm_request, version, nvmlGpmMetricsGet_t, version);
MEMBER(nvml_gpm_request, count, nvmlGpmMetricsGet_t, numMetrics);
MEMBER(nvml_gpm_request, earlier, nvmlGpmMetricsGet_t, sample1);
MEMBER(nvml_gpm_request, later, nvmlGpmMetricsGet_t, sample2);
MEMBER(nvml_gpm_request, metrics, nvmlGpmMetricsGet_t, metrics);

#define X(name, ...) \
    static_assert(alike<nvml_status(__VA_ARGS__), decltype(nvml##name)>::value, #name);
NVML_FUNCTIONS(X)
#undef X
static_assert(
    alike<nvml_status(nvml_device *, uint64_t *), decltype(nvmlDeviceGetFanSpeed)>::value == false,
    "a wrong signature must be noticed");

#define _Static_assert static_assert
#include "model/metric.h"

SAME(THROTTLE_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(THROTTLE_HARDWARE, nvmlClocksThrottleReasonHwSlowdown);
SAME(THROTTLE_SOFTWARE_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(THROTTLE_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(THROTTLE_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
