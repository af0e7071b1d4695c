#include "sensors/nvml_gauges.h"

static bool read_utilisation(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    struct nvml_utilisation use;
    enum nvml_status status = NVML(DeviceGetUtilizationRates, gpu->handle, &use);

    if (status == NVML_OK) {
        reading_put(out, METRIC_UTIL, use.gpu);
        reading_put(out, METRIC_MEM_UTIL, use.memory);
    }
    return nvml_gpu_check_status(gpu, status);
}

/* The older call counts the driver's reserve as used; the newer agrees with nvidia-smi. */
static bool read_memory(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    struct nvml_memory_v2 newer = {.version = NVML_VERSION_OF(newer, 2)};
    enum nvml_status status =
        gpu->memory.missing ? NVML_UNSUPPORTED : NVML(DeviceGetMemoryInfo_v2, gpu->handle, &newer);
    struct nvml_memory memory = {.total = newer.total, .used = newer.used};

    if (nvml_gpu_should_fall_back(&gpu->memory, status))
        status = NVML(DeviceGetMemoryInfo, gpu->handle, &memory);
    if (status == NVML_OK) {
        reading_put(out, METRIC_MEM_USED, (double)memory.used);
        reading_put(out, METRIC_MEM_TOTAL, (double)memory.total);
    }
    return nvml_gpu_check_status(gpu, status);
}

/* From Ampere on, nvmlDeviceGetPowerUsage is a mean over one second. */
static bool read_power(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    double milliwatts = 0;
    enum nvml_status status =
        gpu->power.missing ? NVML_UNSUPPORTED
                           : nvml_read_field(gpu->handle, NVML_FIELD_POWER_INSTANT, 0, &milliwatts);

    if (nvml_gpu_should_fall_back(&gpu->power, status)) {
        uint32_t usage = 0;
        status = NVML(DeviceGetPowerUsage, gpu->handle, &usage);
        milliwatts = usage;
    }
    if (status == NVML_OK)
        reading_put(out, METRIC_POWER, milliwatts / 1000);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_power_limit(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    uint32_t milliwatts;
    enum nvml_status status = NVML(DeviceGetEnforcedPowerLimit, gpu->handle, &milliwatts);

    if (status == NVML_OK)
        reading_put(out, METRIC_POWER_LIMIT, milliwatts / 1000.0);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_energy(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    uint64_t millijoules;
    enum nvml_status status = NVML(DeviceGetTotalEnergyConsumption, gpu->handle, &millijoules);

    if (status == NVML_OK && millijoules < INT64_MAX / 1000)
        reading_set(out, METRIC_ENERGY, (int64_t)millijoules * 1000);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_temperature(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    struct nvml_temperature newer = {NVML_VERSION_OF(newer, 1), NVML_SENSOR_GPU, 0};
    uint32_t older = 0;
    enum nvml_status status = gpu->temperature.missing
                                  ? NVML_UNSUPPORTED
                                  : NVML(DeviceGetTemperatureV, gpu->handle, &newer);
    bool falls_back = nvml_gpu_should_fall_back(&gpu->temperature, status);

    if (falls_back)
        status = NVML(DeviceGetTemperature, gpu->handle, NVML_SENSOR_GPU, &older);
    if (status == NVML_OK)
        reading_put(out, METRIC_TEMP, falls_back ? (double)older : newer.celsius);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_memory_temperature(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    double celsius;
    enum nvml_status status =
        nvml_read_field(gpu->handle, NVML_FIELD_MEMORY_TEMPERATURE, 0, &celsius);

    /* Some cards without this sensor succeed, with 0. */
    if (status == NVML_OK && celsius > 0)
        reading_put(out, METRIC_MEM_TEMP, celsius);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_fan(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    uint32_t percent;
    enum nvml_status status = NVML(DeviceGetFanSpeed, gpu->handle, &percent);

    if (status == NVML_OK)
        reading_put(out, METRIC_FAN, percent);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_clock(struct nvml_gpu *gpu, uint32_t clock, enum metric metric,
                       struct reading *out)
{
    uint32_t megahertz;
    enum nvml_status status = NVML(DeviceGetClockInfo, gpu->handle, clock, &megahertz);

    if (status == NVML_OK)
        reading_set(out, metric, megahertz);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_clocks(void *state, struct reading *out)
{
    bool sm = read_clock(state, NVML_SM_CLOCK, METRIC_SM_CLOCK, out);
    return read_clock(state, NVML_MEMORY_CLOCK, METRIC_MEM_CLOCK, out) || sm;
}

static bool read_best_clock(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    uint32_t megahertz;
    enum nvml_status status = NVML(DeviceGetMaxClockInfo, gpu->handle, NVML_SM_CLOCK, &megahertz);

    if (status == NVML_OK)
        reading_set(out, METRIC_SM_CLOCK_MAX, megahertz);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_pstate(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    uint32_t pstate;
    enum nvml_status status = NVML(DeviceGetPerformanceState, gpu->handle, &pstate);

    if (status == NVML_OK && pstate <= NVML_PSTATE_LAST)
        reading_set(out, METRIC_PSTATE, pstate);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_throttle(void *state, struct reading *out)
{
    struct nvml_gpu *gpu = state;
    uint64_t reasons = 0;
    enum nvml_status status = gpu->throttle.missing
                                  ? NVML_UNSUPPORTED
                                  : NVML(DeviceGetCurrentClocksEventReasons, gpu->handle, &reasons);

    if (nvml_gpu_should_fall_back(&gpu->throttle, status))
        status = NVML(DeviceGetCurrentClocksThrottleReasons, gpu->handle, &reasons);
    if (status == NVML_OK)
        reading_set(out, METRIC_THROTTLE, (int64_t)(reasons & INT64_MAX));
    return nvml_gpu_check_status(gpu, status);
}

static bool read_errors(struct nvml_gpu *gpu, uint32_t kind, enum metric metric,
                        struct reading *out)
{
    uint64_t count;
    enum nvml_status status =
        NVML(DeviceGetTotalEccErrors, gpu->handle, kind, NVML_ECC_SINCE_BOOT, &count);

    if (status == NVML_OK)
        reading_put(out, metric, (double)count);
    return nvml_gpu_check_status(gpu, status);
}

static bool read_ecc(void *state, struct reading *out)
{
    bool corrected = read_errors(state, NVML_ECC_CORRECTED, METRIC_ECC_CORRECTED, out);
    return read_errors(state, NVML_ECC_UNCORRECTED, METRIC_ECC_UNCORRECTED, out) || corrected;
}

static struct reader memory_reader(void)
{
    return (struct reader){"nvmlDeviceGetMemoryInfo", read_memory,
                           METRIC_SET(METRIC_MEM_USED, METRIC_MEM_TOTAL), .cost = 50 * MICROSECOND};
}

/* The costs were measured on an RTX 5090; scripts/gpu-check measures them on any card. */
void nvml_add_gauges(struct nvml_gpu *gpu)
{
    const struct reader readers[] = {
        memory_reader(),
        {"Reading power", read_power, METRIC_SET(METRIC_POWER), .cost = 3 * MICROSECOND},
        {"nvmlDeviceGetClockInfo", read_clocks, METRIC_SET(METRIC_SM_CLOCK, METRIC_MEM_CLOCK),
         .cost = 2 * MICROSECOND},
        {"nvmlDeviceGetTemperature", read_temperature, METRIC_SET(METRIC_TEMP),
         .cost = 50 * MICROSECOND},
        {"nvmlDeviceGetPerformanceState", read_pstate, METRIC_SET(METRIC_PSTATE),
         .cost = 50 * MICROSECOND},
        {"Reading the throttle reasons", read_throttle, METRIC_SET(METRIC_THROTTLE),
         .cost = 50 * MICROSECOND},
        {"nvmlDeviceGetUtilizationRates", read_utilisation,
         METRIC_SET(METRIC_UTIL, METRIC_MEM_UTIL), .cost = 650 * MICROSECOND},
        {"Reading the energy counter", read_energy, METRIC_SET(METRIC_ENERGY),
         .cost = 2600 * MICROSECOND},
        {"nvmlDeviceGetTotalEccErrors", read_ecc,
         METRIC_SET(METRIC_ECC_CORRECTED, METRIC_ECC_UNCORRECTED), .cost = 2 * MILLISECOND},
        {"nvmlDeviceGetEnforcedPowerLimit", read_power_limit, METRIC_SET(METRIC_POWER_LIMIT),
         .cost = 2 * MILLISECOND},
        {"nvmlDeviceGetMaxClockInfo", read_best_clock, METRIC_SET(METRIC_SM_CLOCK_MAX),
         .cost = 2 * MILLISECOND},
        {"Reading the memory temperature", read_memory_temperature, METRIC_SET(METRIC_MEM_TEMP),
         .cost = 2 * MILLISECOND},
        {"nvmlDeviceGetFanSpeed", read_fan, METRIC_SET(METRIC_FAN), .cost = 2 * MILLISECOND},
    };

    gpu->registry->add_readers(gpu->registry, gpu->id, gpu, readers, LENGTH(readers));
}

void nvml_add_instance_gauges(struct nvml_gpu *instance)
{
    struct reader memory = memory_reader();
    memory.period = SECOND;
    instance->registry->add_readers(instance->registry, instance->id, instance, &memory, 1);
}
