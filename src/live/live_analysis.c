#include "live/live_analysis.h"

#include "analysis/analysis.h"

#define ANALYSIS_PERIOD (2 * SECOND)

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
    if (window->state == WINDOW_FINISHED || clock_now() < window->analysed + ANALYSIS_PERIOD)
        return;
    struct analysis *analysis = analysis_new(true);
    replay_window(window, analysis_sink(analysis));
    window_set_result(window, analysis_finish_live(analysis, window->job_history));
    window->analysed = clock_now();
}
