#include "live/live_analysis.h"

#include <math.h>

#include "analysis/analysis.h"
#include "base/text.h"
#include "base/units.h"
#include "report/job_text.h"

#define ANALYSIS_PERIOD (2 * SECOND)
#define WELL_USED_PERCENT 70

/* A metric with no history is given as its latest reading. */
static void replay_device(const struct window *window, const struct device_state *state,
                          struct table *table, struct sink *sink)
{
    const struct history *recent = &window->histories[SPAN_RECENT];
    int64_t first = MAX(recent->first, recent->last - MINUTE / recent->step);

    sink_device(sink, &state->device);
    FOR_EACH(process, state->processes)
        sink_fact(sink, &(struct fact){.kind = FACT_PROCESS, .process = *process});
    table_clear(table);
    table->samples.device = state->device.id;
    for (int64_t slot = first; slot <= recent->last; slot++) {
        struct reading reading;
        reading.known = METRIC_SET_EMPTY;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            const struct gauge *gauge = state->gauges[metric];
            if (gauge && gauge->series[SPAN_RECENT])
                reading_put(&reading, metric,
                            history_series_read(gauge->series[SPAN_RECENT], slot, 1));
            else if (gauge && slot == recent->last && metric != METRIC_ENERGY)
                reading_set(&reading, metric, gauge->value);
        }
        if (!metric_set_is_empty(reading.known))
            table_add(table, slot * recent->step, &reading);
    }
    sink_samples(sink, &table->samples);
}

static int compare_sources(const void *a, const void *b)
{
    const struct device_state *x = *(const struct device_state *const *)a,
                              *y = *(const struct device_state *const *)b;
    return x->source != y->source ? x->source - y->source : x->device.id - y->device.id;
}

static void replay_window(const struct window *window, struct sink *sink)
{
    ARRAY(const struct device_state *) devices = {0};
    struct table table = {0};
    size_t next = 0;

    ARRAY_RESERVE(devices, window->devices.count);
    FOR_EACH(state, window->devices) {
        if (*state && (*state)->device.kind != DEVICE_CORE)
            ARRAY_PUSH(devices, *state);
    }
    qsort((void *)devices.at, devices.count, sizeof *devices.at, compare_sources);
    for (size_t source = 0; source < window->jobs.count; source++) {
        struct job job = window->jobs.at[source];
        job.source = (int)source;
        job.interval = MAX(job.interval, window->interval);
        sink_job(sink, &job);
        for (; next < devices.count && devices.at[next]->source == job.source; next++)
            replay_device(window, devices.at[next], &table, sink);
        sink_flush(sink);
    }
    FOR_EACH(note, window->notes)
        sink_fact(sink, &(struct fact){.kind = FACT_NOTE, .note = *note});
    table_free(&table);
    free((void *)devices.at);
}

void live_analysis_update(struct window *window)
{
    if (window->state == WINDOW_FINISHED || window->now < window->analysed + ANALYSIS_PERIOD)
        return;
    struct analysis *analysis = analysis_new(true);
    replay_window(window, analysis_sink(analysis));
    window_set_result(window, analysis_finish_live(analysis, window->job_history));
    window->analysed = window->now;
}

void live_analysis_subject(const struct window *window, struct buffer *out)
{
    const struct result *result = window->result;

    if (window->jobs.count == 0)
        buffer_add_text(out, "No recording yet");
    else if (window->state != WINDOW_SAMPLING)
        job_text_add_subject(result, SUBJECT_WIDTH, out);
    if (result->telemetry.hosts > 1) {
        buffer_printf(out, " on %zu hosts", result->telemetry.hosts);
    } else if (*result->telemetry.jobs.at[0].host) {
        buffer_add_text(out, window->state == WINDOW_SAMPLING ? "" : " on ");
        text_add_printable(out, result->telemetry.jobs.at[0].host, 40);
    }
}

static bool is_in_use(const struct device_result *gpu, double busy)
{
    FOR_EACH(process, gpu->processes) {
        if (process->pid > 0 && !process->service)
            return true;
    }
    return busy >= 1 || gpu->given;
}

static enum tone add_outlook(const struct findings *findings, bool in_use, bool well_used,
                             struct buffer *out)
{
    size_t faults = 0;

    FOR_EACH(finding, findings->list)
        faults += finding->severity > SEVERITY_INFO;
    if (faults > 0) {
        buffer_printf(out, " %zu thing%s to fix.", faults, faults > 1 ? "s" : "");
        return findings->list.at[0].severity == SEVERITY_ERROR ? TONE_ERROR : TONE_WARNING;
    }
    if (well_used && findings->all_clear) {
        buffer_add_text(out, " Nothing looks wrong.");
        return TONE_GOOD;
    }
    if (in_use && findings->unjudged)
        buffer_printf(out, " Could not judge %s.", findings->unjudged);
    return TONE_QUIET;
}

enum tone live_analysis_verdict(const struct window *window, struct buffer *out)
{
    const struct result *result = window->result;
    size_t gpus = 0, known = 0, used = 0;
    double sum = 0;

    if (findings_tell_of_death(&result->findings)) {
        text_add_printable(out, result->findings.verdict, SIZE_MAX);
        return result->findings.list.at[0].severity == SEVERITY_ERROR ? TONE_ERROR : TONE_WARNING;
    }
    FOR_EACH(gpu, result->telemetry.devices) {
        double busy = result_busy_percent(result, *gpu);
        bool counts = (*gpu)->in_job && !isnan(busy), in_use = counts && is_in_use(*gpu, busy);
        gpus += (*gpu)->device.kind == DEVICE_GPU;
        known += !isnan(busy);
        used += in_use;
        sum += in_use ? busy : 0;
    }
    if (used == 0)
        buffer_add_text(out, window->jobs.count == 0 ? "Waiting for a recording to appear."
                             : gpus == 0             ? "No GPU is being read."
                             : known == 0            ? "How busy the GPUs are is not known."
                             : known < gpus          ? "No GPU is known to be in use."
                                                     : "No GPU is in use.");
    else if (gpus == 1)
        buffer_add_text(out, "The GPU is");
    else
        buffer_printf(out, "%zu of %zu GPUs in use,", used, gpus);
    if (used > 0)
        buffer_printf(out, " %.0f%% busy over %s%s.", sum / (double)used,
                      window->state == WINDOW_FINISHED ? "" : "the last ",
                      units_duration(result_duration(result)).text);
    return add_outlook(&result->findings, used > 0,
                       used > 0 && sum >= WELL_USED_PERCENT * (double)used, out);
}
