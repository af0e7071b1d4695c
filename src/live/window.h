/* The sink behind every live view: each device's latest readings and processes, and two histories.
 * Its memory grows with the number of devices, and not with time. Times are in nanoseconds.
 *
 * One thread fills a window, through its sink and the functions that change it, which lock it. That
 * thread may read it at any time. Any other reads it between window_lock() and window_unlock(). */
#pragma once

#include <pthread.h>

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

    int64_t arrived; /* the latest of its gauges' */
    int64_t limit;   /* the shortest wait between readings that is a gap for one of them */
    int64_t lag;     /* the longest recent wait between two arrivals */
};

/* Of reading a finished job. */
struct window_progress {
    const char *stage; /* in words; NULL if nothing is being read */
    int64_t records;
    double fraction; /* of the present read of the files */
};

struct window {
    struct sink sink;
    pthread_mutex_t *lock;
    enum window_state state;
    struct window_progress progress;
    bool is_catching_up; /* on what the files held already, so readings are as old as their times */
    int64_t interval;    /* between updates */
    int generation;      /* incremented each time that the window's contents are replaced */
    ARRAY(struct job) jobs;
    size_t source; /* index in `jobs` of the latest to arrive; new devices belong to it */
    ARRAY(struct device_state *) devices; /* by device id, with holes */
    ARRAY(struct note) notes;
    ARRAY(bool) has_ended; /* for each of `jobs` */
    int64_t lost_samples;
    struct history histories[WINDOW_SPANS];
    struct job_history *job_history; /* for the analysis; NULL once the job has finished */

    /* The analysis of the last minute or, once finished, of the whole job. It is replaced now and
     * then, and is never NULL. Its devices have the window's ids, but it may have fewer. */
    struct result *result;
    int64_t analysed;     /* when the result was made */
    struct buffer report; /* the page of a finished job, until a server takes it over */
};

/* `interval` is the time between updates, or 0 for the default. */
struct window *window_new(int64_t interval, enum window_state state);
void window_free(struct window *window);

/* Gives the window the contents of `filled`, and frees that. */
void window_replace(struct window *window, struct window *filled);

void window_lock(const struct window *window);
void window_unlock(const struct window *window);

/* For a window that was filled from a whole log: says when the log's newest reading was written,
 * and how long it may be until the log is read again. */
void window_date_arrivals(struct window *window, int64_t written, int64_t lag);

/* Takes ownership of the result. */
void window_set_result(struct window *window, struct result *result);

/* When the device's last reading came, by this host's clock; 0 if none has. */
int64_t window_arrival(const struct window *window, int device);

/* How long ago the device's last reading came, if the next is overdue; otherwise 0. */
int64_t window_age(const struct window *window, int device);

/* Whether all of the host's recordings have ended in order. */
bool window_host_has_ended(const struct window *window, const char *host);

/* The last reading however old, in the metric's unit; NaN if there is none. */
double window_last(const struct window *window, int device, enum metric metric);

/* The latest reading, in the metric's unit; NaN if there is none, or it is out of date. */
double window_latest(const struct window *window, int device, enum metric metric);

/* The value to display: the latest reading or, once finished, the whole job's mean. For a metric of
 * flags, the union of its bits stands for the mean. */
double window_value(const struct window *window, int device, enum metric metric);

/* NULL if no history of the metric is kept. */
const struct history_series *window_series(const struct window *window, enum window_span span,
                                           int device, enum metric metric);
