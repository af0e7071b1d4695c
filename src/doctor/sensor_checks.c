#include "doctor/sensor_checks.h"

#include "analysis/analysis.h"
#include "analysis/result/result.h"
#include "base/text.h"
#include "doctor/diagnosis.h"
#include "model/device.h"
#include "record/live_sampler.h"

static void check_readings(const struct device_result *gpu, const char *subject, struct buffer *out)
{
    static const enum metric wanted[] = {METRIC_UTIL,     METRIC_MEM_USED, METRIC_POWER,
                                         METRIC_ENERGY,   METRIC_TEMP,     METRIC_SM_CLOCK,
                                         METRIC_THROTTLE, METRIC_PCIE_RX};
    struct buffer missing = {0};

    for (size_t i = 0; i < LENGTH(wanted); i++) {
        if (!gpu->stats[wanted[i]])
            buffer_printf(&missing, "%s%s", missing.size ? ", " : ". It does not report ",
                          metric_table[wanted[i]].name);
    }
    diagnosis_add(out, gpu->ticks ? CHECK_OK : CHECK_FIX, subject, "%s%s%s%s.",
                  *gpu->device.name ? gpu->device.name : vendor_name(gpu->device.vendor),
                  *gpu->device.driver ? ", driver " : "", gpu->device.driver,
                  buffer_text(&missing));
    buffer_free(&missing);
}

static void check_gpus(const struct result *result, struct buffer *out)
{
    bool foreign = false;

    FOR_EACH(gpu, result->telemetry.devices) {
        char subject[128];
        if ((*gpu)->device.kind != DEVICE_GPU)
            continue;
        TEXT_FORMAT(subject, "GPU %s", result_gpu_name(result, &(*gpu)->device).text);
        check_readings(*gpu, subject, out);
        FOR_EACH(process, (*gpu)->processes)
            foreign |= process->foreign;
    }
    if (foreign)
        diagnosis_add(out, CHECK_FIX, "Processes",
                      "the driver's pids are another namespace's, so jobs cannot be told apart. "
                      "Give the container --pid=host, or set CUDA_VISIBLE_DEVICES.");
}

static void check_meters(const struct result *result, struct buffer *out)
{
    struct buffer meters = {0};
    bool explained = false;

    FOR_EACH(meter, result->telemetry.devices) {
        if (device_is_meter(&(*meter)->device))
            buffer_printf(&meters, "%s%s", meters.size ? ", " : "",
                          device_label(&(*meter)->device).text);
    }
    FOR_EACH(note, result->notes)
        explained |= text_after(note->code, "rapl-") != NULL;
    if (meters.size)
        diagnosis_add(out, CHECK_OK, "Other energy", "%s.", buffer_text(&meters));
    else if (!explained)
        diagnosis_add(out, CHECK_ABSENT, "RAPL",
                      "there is no meter of the CPUs or the node, as in most virtual machines.");
    buffer_free(&meters);
}

void sensor_checks_run(struct buffer *out)
{
    struct analysis *analysis = analysis_new(true);

    live_sampler_stop(live_sampler_start(SECOND / 10, SECOND, analysis_sink(analysis)));
    struct result *result = analysis_finish(analysis);
    check_gpus(result, out);
    FOR_EACH(note, result->notes) {
        if (!text_after(note->code, "energy-"))
            diagnosis_add(out, CHECK_FIX, text_after(note->code, "rapl-") ? "RAPL" : "Driver", "%s",
                          note->text);
    }
    check_meters(result, out);
    result_free(result);
}
