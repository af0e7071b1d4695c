/* The sink behind every live view: each device's latest readings and processes, and two histories.
 * Its memory grows with the number of devices, and not with time. Times are in nanoseconds. */
#pragma once

#include "analysis/result/result.h"
#include "live/history.h"

enum window_state {
    WINDOW_SAMPLING,  /* this host */
    WINDOW_FOLLOWING, /* files that grow, or a folder that has none yet */
    WINDOW_FINISHED,  /* a job that was analysed whole */
};

/* The two histories: a rolling one of the last minutes, and one of the whole job. */
enum window_span { SPAN_RECENT, SPAN_WHOLE, WINDOW_SPANS };

/* One metric of one device. */
struct gauge {
    int64_t time, value; /* of the latest reading */
    int64_t arrived;     /* when that reading reached us, by this host's clock */
    struct gap_detector gap_detector;
    struct history_series *series[WINDOW_SPANS]; /* NULL where no history is kept */
};

struct device_state {
    struct device device;
    int source; /* index in `jobs` of the file that first defined it */
    struct gauge *gauges[METRIC_COUNT];
    ARRAY(struct process) processes; /* each with the time at which it first appeared */
};

struct window {
    struct sink sink;
    enum window_state state;
    int64_t interval; /* between updates */
    int64_t now;
    int generation; /* incremented each time that the window is emptied */
    ARRAY(struct job) jobs;
    size_t source; /* index in `jobs` of the latest to arrive; new devices belong to it */
    ARRAY(struct device_state *) devices; /* by device id, with holes */
    ARRAY(struct note) notes;
    int64_t lost_samples;
    struct history histories[WINDOW_SPANS];
    struct job_history *job_history; /* for the analysis; NULL once the job has finished */

    /* The analysis of the last minute or, once finished, of the whole job. It is replaced now and
     * then, and is never NULL. Its devices have the window's ids, but it may have fewer. */
    struct result *result;
    int results;      /* how many there have been */
    int64_t analysed; /* when the result was made */
};

/* `interval` is the time between updates, or 0 for the default. */
struct window *window_new(int64_t interval);
void window_free(struct window *window);

/* Empties the window, and puts it in this state. */
void window_begin(struct window *window, enum window_state state);

/* Takes ownership of the result. */
void window_set_result(struct window *window, struct result *result);

/* The latest reading, in the metric's unit; NaN if there is none, or it is out of date. */
double window_latest(const struct window *window, int device, enum metric metric);

/* The value to display: the latest reading or, once finished, the whole job's mean. For a metric of
 * flags, the union of its bits stands for the mean. */
double window_value(const struct window *window, int device, enum metric metric);

/* NULL if no history of the metric is kept. */
const struct history_series *window_series(const struct window *window, enum window_span span,
                                           int device, enum metric metric);
