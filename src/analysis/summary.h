/* A sink that boils a job down to the figures that reports show. */
#pragma once

#include "analysis/activity.h"
#include "analysis/apportion.h"
#include "analysis/course.h"
#include "analysis/coverage.h"
#include "analysis/result/findings.h"
#include "analysis/runs.h"
#include "analysis/stats.h"
#include "analysis/totals.h"
#include "model/sink.h"

enum { SUMMARY_NOTES_MAX = 200, SUMMARY_PROCESSES_MAX = 1000, SUMMARY_TASKS_MAX = 50000 };

/* The ticks at which a device gave a reading, and those at which it failed to. 0 is never. */
struct answers {
    int64_t first, last, last_failure;
    int64_t failures; /* since the last answer */
    /* From an answer to the last of several failures, after which it answered again. */
    struct interval longest_silence;
};

struct device_summary {
    struct device device;
    int64_t ticks;
    struct answers answers;
    struct stats *stats[METRIC_COUNT]; /* NULL for a metric that was never known */
    struct energy energy;
    struct response response; /* its window is 0 if its energy was not divided up */
    struct course course;

    /* As in struct device, which is the last file's, but over all the files. */
    bool given, given_to_peers;
    int64_t given_parts;

    bool in_job;
    bool unconditional; /* it is from a log or from monitoring, where every GPU counts */
    bool guessed;       /* it is in the job only because nobody could tell whose it is */
    bool given_in_part; /* only some of its partitions, tiles or MIG instances were */
    bool used;          /* a process of the job's was on it */
    bool used_by_peers; /* one of a rank that --rank leaves out was */
    bool shared;        /* its figures include someone else's work, or may */
    bool has_strangers; /* someone else's process was on it, and is not named */
    bool untold;        /* one of unknown owner was, or its processes could not be seen */

    ARRAY(struct process) processes; /* each once, with its peak memory */
    struct coverage coverage;
    int64_t interval;
    struct interval unlogged; /* at the end of a log in which its host's other GPUs go on */
    bool timeless;
    bool absorbed; /* it turned out to be another */
    int source;
};

struct summary {
    struct sink sink;
    ARRAY(struct job) jobs;               /* one for each file */
    ARRAY(int64_t) file_ends;             /* each one's last sample or its command's end; or 0 */
    ARRAY(struct device_summary *) by_id; /* may have holes */
    ARRAY(struct note) notes;
    ARRAY(struct task) tasks;
    struct map tasks_by_id;
    struct activity *activity;
    struct apportion apportion;
    bool is_a_moment; /* of a job that goes on, so its start is not the job's */
    struct loss lost;
    int64_t start, end; /* UNKNOWN if there are no samples or events */
    int64_t recorder_cpu_time;
    size_t ends;
    bool has_several_runs;                  /* as far as has been delivered */
    ARRAY(struct device_summary *) metered; /* in the file that is being delivered */
    size_t current;                         /* which job is being delivered */

    /* summary_finish() sets these. */
    ARRAY(struct device_summary *) devices; /* by host, kind, vendor and index */
    bool complete;
    size_t hosts;
    struct runs runs;
    struct energy_totals energy;
    struct findings findings;
};

struct summary *summary_new(void);

/* Has it divide the GPUs' energy among their work, which takes memory. With `several_files`, a
 * trace's power may be in a later one. */
void summary_want_portions(struct summary *summary, bool several_files);

/* Call it once, when the producer has ended. */
void summary_finish(struct summary *summary);
void summary_free(struct summary *summary);

/* NULL if no device has this id. */
struct device_summary *summary_device(const struct summary *summary, int id);

/* The first file's job, of those that --rank does not set aside. */
const struct job *summary_subject(const struct summary *summary);

/* The time between runs is no part of it. */
int64_t summary_duration(const struct summary *summary);

/* From the first event to the last, likewise. */
int64_t summary_traced_time(const struct summary *summary);

/* The time from which events' times, --from and --to count. */
int64_t summary_origin(const struct summary *summary);

/* How long a GPU was the job's: with several runs, those that claimed it. */
int64_t summary_gpu_time(const struct summary *summary, const struct device_summary *gpu);

bool summary_has_note(const struct summary *summary, const char *code);

/* Of the last attempt's ranks that ended with a status other than 0, the first to; or NULL. */
const struct job *summary_first_failure(const struct summary *summary);

/* NULL if it has none. */
const char *summary_thread_name(const struct summary *summary, const struct event *event);

/* Where the run of devices that share a host with devices.at[from] ends. */
size_t summary_host_end(const struct summary *summary, size_t from);

/* How a report names a GPU: "0", "amd 0", "node1:0". */
struct gpu_name {
    char text[112];
};

struct gpu_name summary_gpu_name(const struct summary *summary, const struct device *gpu);

/* In the metric's unit; NaN if it was never known. */
double summary_mean(const struct device_summary *device, enum metric metric);
double summary_min(const struct device_summary *device, enum metric metric);
double summary_max(const struct device_summary *device, enum metric metric);

/* A GPU's mean utilisation or, if that was not sampled, what its kernels and copies show. */
double summary_busy_percent(const struct summary *summary, const struct device_summary *gpu);

/* Gives samples of utilisation for each GPU that has only kernels and copies. */
void summary_play_busy(const struct summary *summary, struct sink *sink);
