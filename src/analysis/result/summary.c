#include "analysis/result/summary.h"

#include <math.h>

#include "model/job.h"

/* A span or a range that ends before the command does has no failure, but the job still has.
 * Spark's executors do not know how their driver ended. */
static int find_exit_code(const struct result *result)
{
    const struct job *failed = result_failure(result).first;
    const struct runs *runs = &result->telemetry.runs;
    int code = -1;

    if (failed || runs->list.count == 0)
        return failed ? failed->exit_code : -1;
    FOR_EACH(file, result->telemetry.jobs) {
        if (job_is_driver(file))
            return file->exit_code;
        if (!file->samples_only && file->run == runs->list.at[runs->list.count - 1].job->run &&
            code <= 0)
            code = MAX(code, failure_is_dismissal(file) ? 0 : file->exit_code);
    }
    return code;
}

static void add_gpus(struct summary *summary, const struct result *result)
{
    double percents = 0, known = 0;

    FOR_EACH(gpu, result->telemetry.devices) {
        if (!(*gpu)->in_job)
            continue;
        double seconds = clock_seconds(result_gpu_time(result, *gpu)),
               percent = result_busy_percent(result, *gpu);
        summary->gpus++;
        summary->gpu_seconds += seconds;
        summary->idle_gpu_seconds += seconds * (1 - percent / 100);
        percents += isnan(percent) ? 0 : percent;
        known += !isnan(percent);
    }
    summary->busy_percent = percents / known;
}

struct summary summary_of(const struct result *result)
{
    const struct energy_totals *energy = &result->telemetry.energy;
    const struct steps *steps = &result->steps;
    struct summary summary = {
        .duration = result_duration(result),
        .traced_time = result->events.count ? result_traced_time(result) : -1,
        .exit_code = find_exit_code(result),
        .complete = result->telemetry.complete,
        .lacks_ranks = result_lacks_ranks(result),
        .joules = energy->gpu,
        .shared_joules = energy->gpu_shared,
        .energy_gaps = energy->longest_gaps,
        .lacks_a_gpu = energy->gpus_unknown > 0,
        .step_count = steps->count - steps->ends_in_stub,
        .step_time = {(double)steps->median, steps->median_error,
                      steps->median > 0 ? steps->steady_count : 0},
        .step_joules = result->wall_energy.median_step,
    };

    add_gpus(&summary, result);
    return summary;
}

bool summary_energy_is_partial(const struct summary *summary)
{
    return summary->lacks_ranks || summary->lacks_a_gpu ||
           summary->energy_gaps > MAX(summary->duration / 100, GAP_WORTH_TELLING);
}

double summary_joules_each(const struct result *result, double count)
{
    struct summary summary = summary_of(result);
    return summary_energy_is_partial(&summary) ? NAN : summary.joules / count;
}
