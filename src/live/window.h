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
    struct series *series[WINDOW_SPANS]; /* NULL where no history is kept */
};

struct device_state {
    struct device device;
    int source; /* the job that first defined it */
    struct gauge *gauges[METRIC_COUNT];
    ARRAY(struct process) processes; /* each with the time at which it first appeared */
};

struct window {
    struct sink sink;
    enum window_state state;
    int64_t interval; /* between updates */
    int64_t now;
    int generation; /* changes when it is emptied */
    ARRAY(struct job) jobs;
    size_t source; /* the latest job to arrive, to which new devices belong */
    ARRAY(struct device_state *) devices; /* by device id, with holes */
    ARRAY(struct note) notes;
    int64_t lost_samples;
    struct history histories[WINDOW_SPANS];

    /* Of the last minute or, once finished, of everything. It is replaced now and then, and is
     * never NULL. Its devices have the same ids, and may be fewer. */
    struct result *result;
    int results;      /* how many there have been */
    int64_t analysed; /* when the result was made */
};

/* `interval` is the time between updates, or 0 for the default. */
struct window *window_new(int64_t interval);
void window_free(struct window *window);

/* Forgets everything. */
void window_begin(struct window *window, enum window_state state);

/* Takes ownership of the result. */
void window_set_result(struct window *window, struct result *result);

/* In the metric's unit; NaN if there is none, or it is out of date. */
double window_latest(const struct window *window, int device, enum metric metric);

/* What a bar shows: the latest reading or, once finished, the mean. */
double window_value(const struct window *window, int device, enum metric metric);

/* NULL if no history of the metric is kept. */
const struct series *window_series(const struct window *window, enum window_span span, int device,
                                   enum metric metric);
