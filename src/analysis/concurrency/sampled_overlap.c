/* The pass that finds, from utilization samples, when none of the job's GPUs worked, and whether
 * its driver did meanwhile. It ends in result->sampled_overlaps and result->driver_cpu. */
#include <math.h>

#include "analysis/overlap.h"
#include "analysis/pass.h"
#include "analysis/utilization_log.h"
#include "model/job.h"

static int busy_percent(uint32_t idle)
{
    return idle == TIME_LOG_UNKNOWN ? -1 : 100 - (int)idle;
}

/* False if some GPU of the job's has no readings. */
static bool list_logs(const struct pass_context *context, struct overlap_logs *logs,
                      bool *is_driver)
{
    FOR_EACH(slot, context->result->telemetry.devices) {
        const struct time_log *log = utilization_log_of(context->utilization, (*slot)->device.id);
        if ((*slot)->device.kind == DEVICE_JOB && log) {
            is_driver[logs->cpus.count] =
                job_is_driver(&context->result->telemetry.jobs.at[(*slot)->source]);
            ARRAY_PUSH(logs->cpus, log);
        } else if ((*slot)->in_job) {
            if (!log || (*slot)->has_no_times)
                return false;
            ARRAY_PUSH(logs->gpus, log);
        }
    }
    return true;
}

static struct driver_cpu compare_processes(const struct overlap_logs *logs, const bool *is_driver)
{
    struct driver_cpu cpu = {0};

    for (size_t i = 0; i < logs->cpus.count; i++) {
        double *most = is_driver[i] ? &cpu.driver : &cpu.busiest_executor;
        *most = fmax(*most, logs->cpu_seconds[i]);
        cpu.is_known |= is_driver[i];
    }
    /* In local mode, the tasks run in the driver's own processes. */
    cpu.driver = logs->cpus.count > 1 ? cpu.driver : 0;
    return cpu;
}

static void finish(void *total, const struct pass_context *context, struct result *result,
                   struct sink *notes)
{
    size_t room = result->telemetry.devices.count + 1;
    struct overlap_logs logs = {.busy_percent = busy_percent,
                                .cpu_seconds = memory_new(room * sizeof(double))};
    bool *is_driver = memory_new(room);

    (void)total, (void)notes;
    if (list_logs(context, &logs, is_driver)) {
        result->sampled_overlaps.whole = overlap_find(&logs, (struct interval){0, TIME_MAX});
        result->driver_cpu = compare_processes(&logs, is_driver);
        logs.cpus.count = 0;
        if (result->steps.steady_count > 0)
            result->sampled_overlaps.judged = overlap_find(&logs, result->steps.judged);
    }
    free((void *)logs.gpus.at);
    free((void *)logs.cpus.at);
    free(logs.cpu_seconds);
    free(is_driver);
}

const struct pass sampled_overlap_pass = {.finish = finish};
