#include "live/window.h"

#include <math.h>

#include "analysis/analysis.h"
#include "base/text.h"

#define USUAL_INTERVAL (200 * MILLISECOND)
#define SHORTEST_INTERVAL (20 * MILLISECOND)

/* A recorder may write only every 10 s, and a shared file system adds its own delay. So a file may
 * be twice as late as it has recently been, within these limits. */
#define FILE_DELAY_LEAST (4 * SECOND)
#define FILE_DELAY_MAX (30 * SECOND)
#define SAME_ARRIVAL (100 * MILLISECOND)

enum { FLAG_BITS = 0xffff }; /* what a float holds exactly */

enum { PROCESSES_MAX = 1000 /* of each GPU */, NOTES_MAX = 200 };

static struct device_state *find_device(const struct window *window, int id)
{
    return (size_t)id < window->devices.count ? window->devices.at[id] : NULL;
}

static void take_job(struct window *window, const struct job *job)
{
    struct history *whole = &window->histories[SPAN_WHOLE];

    window->source = (size_t)job->source;
    ARRAY_EXTEND(window->jobs, window->source);
    ARRAY_EXTEND(window->has_ended, window->source);
    window->jobs.at[window->source] = *job;
    if (whole->series.count == 0 && job->interval > 0)
        whole->step = MIN(MAX(job->interval, MILLISECOND), HOUR);
}

static void take_device(struct window *window, const struct device *device)
{
    ARRAY_EXTEND(window->devices, device->id);
    struct device_state **state = &window->devices.at[device->id];
    if (!*state) {
        *state = memory_new(sizeof **state);
        (*state)->source = (int)window->source;
        window->analysed = 0;
    }
    /* Each rank's file defines all of its host's GPUs. */
    bool given = (*state)->device.given;
    (*state)->device = *device;
    (*state)->device.given |= given;
}

static void take_process(struct device_state *state, const struct process *process)
{
    size_t at = 0;

    while (at < state->processes.count && state->processes.at[at].pid != process->pid)
        at++;
    if (process->gone && at < state->processes.count)
        state->processes.at[at] = state->processes.at[--state->processes.count];
    if (process->gone || at == PROCESSES_MAX)
        return;
    struct process earlier = at < state->processes.count ? state->processes.at[at] : *process;
    ARRAY_EXTEND(state->processes, at);
    state->processes.at[at] = *process;
    state->processes.at[at].time = MIN(earlier.time, process->time);
    /* A rank's recorder takes the other ranks for strangers. */
    state->processes.at[at].owner = earlier.owner == OWNER_JOB ? OWNER_JOB : process->owner;
}

static void take_note(struct window *window, const struct note *note)
{
    FOR_EACH(known, window->notes) {
        if (known->device == note->device && text_equal(known->text, note->text))
            return;
    }
    if (window->notes.count < NOTES_MAX)
        ARRAY_PUSH(window->notes, *note);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct window *window = (struct window *)sink;

    if (window->job_history)
        sink_fact(&window->job_history->sink, fact);
    window_lock(window);
    if (fact->kind == FACT_JOB)
        take_job(window, &fact->job);
    else if (fact->kind == FACT_DEVICE)
        take_device(window, &fact->device);
    else if (fact->kind == FACT_PROCESS)
        take_process(find_device(window, fact->process.device), &fact->process);
    else if (fact->kind == FACT_NOTE)
        take_note(window, &fact->note);
    else if (fact->kind == FACT_LOSS)
        add_saturating(&window->lost_samples, fact->loss.samples);
    else if (fact->kind == FACT_END)
        window->has_ended.at[window->source] = true;
    window_unlock(window);
}

static bool is_worth_a_history(const struct device *device, enum metric metric)
{
    struct metric_set steady = METRIC_SET(METRIC_MEM_TOTAL, METRIC_RAM_TOTAL, METRIC_PSTATE);

    return (device->kind == DEVICE_GPU || device->kind == DEVICE_HOST ||
            device->kind == DEVICE_JOB) &&
           metric_table[metric].period <= SECOND && !metric_set_has(steady, metric);
}

static struct gauge *add_gauge(struct window *window, struct device_state *state,
                               enum metric metric)
{
    struct gauge *gauge = state->gauges[metric] = memory_new(sizeof *gauge);

    gauge->time = -1;
    gauge->gap_detector = gap_detector_new(window->jobs.at[state->source].interval, metric);
    for (int span = window->state == WINDOW_FINISHED ? SPAN_WHOLE : SPAN_RECENT;
         span < WINDOW_SPANS && is_worth_a_history(&state->device, metric); span++)
        gauge->series[span] =
            history_add_series(&window->histories[span], metric_table[metric].kind == KIND_FLAGS);
    return gauge;
}

static void take_value(struct window *window, struct device_state *state, enum metric metric,
                       int64_t time, int64_t value, int64_t now)
{
    struct gauge *gauge =
        state->gauges[metric] ? state->gauges[metric] : add_gauge(window, state, metric);

    /* Two ranks may have sampled one GPU. */
    if (time <= gauge->time)
        return;
    bool joined =
        gauge->time >= 0 && !gap_detector_is_gap(&gauge->gap_detector, time - gauge->time);
    float cell = metric_table[metric].kind == KIND_FLAGS
                     ? (float)(value & FLAG_BITS)
                     : (float)metric_in_units(metric, (double)value);
    gauge->time = time;
    gauge->value = value;
    gauge->arrived = MAX(gauge->arrived, window->is_catching_up ? MIN(time, now) : now);
    for (int span = 0; span < WINDOW_SPANS; span++) {
        if (gauge->series[span])
            history_add(&window->histories[span], gauge->series[span], time, cell, joined);
    }
}

static void note_arrival(struct device_state *state, bool is_news)
{
    int64_t before = state->arrived;

    state->arrived = 0;
    state->limit = TIME_MAX;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct gauge *gauge = state->gauges[metric];
        state->arrived = gauge ? MAX(state->arrived, gauge->arrived) : state->arrived;
        state->limit = gauge ? MIN(state->limit, gauge->gap_detector.limit) : state->limit;
    }
    if (is_news && before && state->arrived - before > SAME_ARRIVAL)
        state->lag = MAX(MIN(state->arrived - before, FILE_DELAY_MAX / 2), state->lag / 10 * 9);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct window *window = (struct window *)sink;
    struct device_state *state = find_device(window, samples->device);
    const int64_t *value = samples->value;
    int64_t now = clock_now();

    if (window->job_history)
        sink_samples(&window->job_history->sink, samples);
    window_lock(window);
    for (size_t row = 0; row < samples->rows; row++) {
        for (size_t column = 0; column < samples->width; column++, value++) {
            if (*value != UNKNOWN)
                take_value(window, state, samples->metric[column], samples->time[row], *value, now);
        }
    }
    note_arrival(state, !window->is_catching_up);
    window_unlock(window);
}

static void release(struct window *window)
{
    FOR_EACH(state, window->devices) {
        for (enum metric metric = 0; *state && metric < METRIC_COUNT; metric++)
            free((*state)->gauges[metric]);
        free(*state ? (*state)->processes.at : NULL);
        free(*state);
    }
    for (int span = 0; span < WINDOW_SPANS; span++)
        history_free(&window->histories[span]);
    free((void *)window->devices.at);
    free(window->jobs.at);
    free(window->notes.at);
    free(window->has_ended.at);
    job_history_free(window->job_history);
    result_free(window->result);
    buffer_free(&window->report);
}

struct window *window_new(int64_t interval, enum window_state state)
{
    struct window *window = memory_new(sizeof *window);

    interval = interval ? MAX(interval, SHORTEST_INTERVAL) : USUAL_INTERVAL;
    *window = (struct window){
        .sink = {.fact = take_fact, .samples = take_samples},
        .lock = memory_new(sizeof(pthread_mutex_t)),
        .state = state,
        .interval = interval,
        .generation = 1,
        .histories = {history_new(interval, true), history_new(MILLISECOND, false)},
        .job_history = state == WINDOW_FINISHED ? NULL : job_history_new(true),
        .result = analysis_finish(analysis_new(false)),
    };
    pthread_mutex_init(window->lock, NULL);
    return window;
}

void window_free(struct window *window)
{
    release(window);
    pthread_mutex_destroy(window->lock);
    free(window->lock);
    free(window);
}

void window_replace(struct window *window, struct window *filled)
{
    window_lock(window);
    struct window old = *window;
    /* The lock's pointer is read without the lock, so it is not written. */
    memcpy(&window->state, &filled->state, sizeof *window - offsetof(struct window, state));
    window->generation = old.generation + 1;
    window_unlock(window);
    old.lock = filled->lock;
    *filled = old;
    window_free(filled);
}

void window_lock(const struct window *window)
{
    pthread_mutex_lock(window->lock);
}

void window_unlock(const struct window *window)
{
    pthread_mutex_unlock(window->lock);
}

void window_date_arrivals(struct window *window, int64_t written, int64_t lag)
{
    int64_t newest = (window->histories[SPAN_RECENT].last + 1) * window->interval;

    /* A log's end is only the end of what has been written so far. */
    FOR_EACH(has_ended, window->has_ended)
        *has_ended = false;
    FOR_EACH(state, window->devices) {
        if (!*state)
            continue;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            struct gauge *gauge = (*state)->gauges[metric];
            if (gauge)
                gauge->arrived = MAX(written - MAX(newest - gauge->time, 0), 1);
        }
        note_arrival(*state, false);
        (*state)->lag = lag;
    }
}

void window_set_result(struct window *window, struct result *result)
{
    struct result *old = window->result;

    window_lock(window);
    window->result = result;
    window_unlock(window);
    result_free(old);
}

int64_t window_arrival(const struct window *window, int device)
{
    const struct device_state *state = find_device(window, device);
    return state ? state->arrived : 0;
}

static bool is_overdue(const struct window *window, const struct device_state *state,
                       int64_t arrived, int64_t limit)
{
    int64_t delay = window->state == WINDOW_FOLLOWING ? MAX(2 * state->lag, FILE_DELAY_LEAST) : 0;

    return window->state != WINDOW_FINISHED && clock_now() - arrived - delay > limit;
}

int64_t window_age(const struct window *window, int device)
{
    const struct device_state *state = find_device(window, device);

    return state && state->arrived && is_overdue(window, state, state->arrived, state->limit)
               ? clock_now() - state->arrived
               : 0;
}

bool window_host_has_ended(const struct window *window, const char *host)
{
    bool is_recorded = false;

    for (size_t i = 0; i < window->jobs.count; i++) {
        const struct job *job = &window->jobs.at[i];
        if (!text_equal(job->host, host))
            continue;
        if (!window->has_ended.at[i])
            return false;
        is_recorded = true;
    }
    return is_recorded;
}

double window_last(const struct window *window, int device, enum metric metric)
{
    const struct device_state *state = find_device(window, device);

    return state && state->gauges[metric]
               ? metric_in_units(metric, (double)state->gauges[metric]->value)
               : NAN;
}

double window_latest(const struct window *window, int device, enum metric metric)
{
    const struct device_state *state = find_device(window, device);
    const struct gauge *gauge = state ? state->gauges[metric] : NULL;

    if (!gauge || window_age(window, device) ||
        is_overdue(window, state, gauge->arrived, gauge->gap_detector.limit))
        return NAN;
    return window_last(window, device, metric);
}

double window_value(const struct window *window, int device, enum metric metric)
{
    if (window->state != WINDOW_FINISHED)
        return window_latest(window, device, metric);

    const struct device_result *whole = window->result->telemetry.by_id.at[device];
    if (metric == METRIC_UTIL)
        return result_busy_percent(window->result, whole);
    if (metric_table[metric].kind == KIND_FLAGS && whole->stats[metric])
        return (double)(whole->stats[metric]->bits & FLAG_BITS);
    return device_result_mean(whole, metric);
}

const struct history_series *window_series(const struct window *window, enum window_span span,
                                           int device, enum metric metric)
{
    const struct device_state *state = find_device(window, device);
    return state && state->gauges[metric] ? state->gauges[metric]->series[span] : NULL;
}
