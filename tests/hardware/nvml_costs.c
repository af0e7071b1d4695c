/* Times each NVML call that gpuwhy makes, on the first GPU, and prints a table. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "sensors/nvml_library.h"

enum { ROUNDS = 21 };

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_row(const char *call, enum nvml_status status, int64_t times[ROUNDS], int64_t cpu)
{
    qsort(times, ROUNDS, sizeof *times, compare);
    int64_t median = times[ROUNDS / 2];
    printf("%-44s %10.1f %10.1f %10.1f  %s\n", call, (double)median / 1e3,
           (double)times[ROUNDS - 1] / 1e3, (double)cpu / ROUNDS / 1e3,
           status == NVML_OK ? "ok" : nvml_status_text(status));
}

#define TIME(label, call)                                                           \
    do {                                                                            \
        int64_t times[ROUNDS], cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);           \
        enum nvml_status status = NVML_OK;                                          \
        for (int round = 0; round < ROUNDS; round++) {                              \
            int64_t start = clock_now();                                            \
            status = call;                                                          \
            times[round] = clock_now() - start;                                     \
        }                                                                           \
        print_row(label, status, times, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu); \
    } while (0)

#define TIME_CALL(name, ...) TIME(#name, NVML(name, __VA_ARGS__))
#define TIME_FIELD(gpu, id, scope) TIME(#id, nvml_read_field(gpu, id, scope, &(double){0}))

static void time_gauges(struct nvml_device *gpu)
{
    uint32_t number;
    uint64_t total;

    TIME_CALL(DeviceGetUtilizationRates, gpu, &(struct nvml_utilisation){0});
    TIME_CALL(DeviceGetMemoryInfo_v2, gpu,
              &(struct nvml_memory_v2){.version = NVML_VERSION_OF(struct nvml_memory_v2, 2)});
    TIME_FIELD(gpu, NVML_FIELD_POWER_INSTANT, 0);
    TIME_CALL(DeviceGetPowerUsage, gpu, &number);
    TIME_CALL(DeviceGetEnforcedPowerLimit, gpu, &number);
    TIME_CALL(DeviceGetTotalEnergyConsumption, gpu, &total);
    TIME_CALL(DeviceGetTemperature, gpu, NVML_SENSOR_GPU, &number);
    TIME_CALL(DeviceGetTemperatureV, gpu,
              &(struct nvml_temperature){.version = NVML_VERSION_OF(struct nvml_temperature, 1)});
    TIME_FIELD(gpu, NVML_FIELD_MEMORY_TEMPERATURE, 0);
    TIME_CALL(DeviceGetFanSpeed, gpu, &number);
    TIME_CALL(DeviceGetClockInfo, gpu, NVML_SM_CLOCK, &number);
    TIME_CALL(DeviceGetPerformanceState, gpu, &number);
    TIME_CALL(DeviceGetCurrentClocksEventReasons, gpu, &total);
    TIME_CALL(DeviceGetTotalEccErrors, gpu, NVML_ECC_CORRECTED, NVML_ECC_SINCE_BOOT, &total);
}

static void time_links(struct nvml_device *gpu)
{
    struct nvml_gpm_sample *sample;
    uint32_t number;

    TIME_CALL(DeviceGetCurrPcieLinkGeneration, gpu, &number);
    TIME_CALL(DeviceGetCurrPcieLinkWidth, gpu, &number);
    TIME_CALL(DeviceGetMaxPcieLinkGeneration, gpu, &number);
    TIME_CALL(DeviceGetMaxPcieLinkWidth, gpu, &number);
    TIME_CALL(DeviceGetPcieThroughput, gpu, NVML_PCIE_RX, &number);
    TIME_CALL(DeviceGetNvLinkState, gpu, 0, &number);
    TIME_FIELD(gpu, NVML_FIELD_NVLINK_TX_KIB, NVML_ALL_LINKS);
    TIME_FIELD(gpu, NVML_FIELD_NVLINK_TX_BYTES, 0);
    if (NVML(GpmSampleAlloc, &sample) == NVML_OK)
        TIME_CALL(GpmSampleGet, gpu, sample);
}

static void time_lists(struct nvml_device *gpu)
{
    static struct nvml_process entries[1024];
    struct nvml_event_set *set;
    const uint32_t room = LENGTH(entries) / 2; /* Some drivers write wider entries. */

    TIME_CALL(DeviceGetComputeRunningProcesses_v3, gpu, &(uint32_t){room}, entries);
    TIME_CALL(DeviceGetGraphicsRunningProcesses_v3, gpu, &(uint32_t){room}, entries);
    TIME_CALL(DeviceGetMPSComputeRunningProcesses_v3, gpu, &(uint32_t){room}, entries);
    if (NVML(EventSetCreate, &set) == NVML_OK &&
        NVML(DeviceRegisterEvents, gpu, NVML_EVENT_XID, set) == NVML_OK)
        TIME_CALL(EventSetWait_v2, set, &(struct nvml_event){0}, 0);
}

int main(void)
{
    struct nvml_device *gpu;
    int64_t start = clock_now();

    if (!nvml_library_open() || !nvml.Init_v2 || nvml.Init_v2() != NVML_OK ||
        NVML(DeviceGetHandleByIndex_v2, 0, &gpu) != NVML_OK) {
        fputs("nvml-costs: no NVIDIA GPU can be opened\n", stderr);
        return EXIT_FAILURE;
    }
    printf("Loading and starting NVML took %.1f ms.\n", (double)(clock_now() - start) / 1e6);
    printf("%-44s %10s %10s %10s  %s\n", "call", "median us", "most us", "CPU us", "result");
    time_gauges(gpu);
    time_links(gpu);
    time_lists(gpu);
    return EXIT_SUCCESS;
}
