/* Made-up logs of hours or days, with seeded noise, and their analysis. Times are in seconds. */
#pragma once

#include <string.h>

#include "analysis/analysis.h"
#include "base/text.h"
#include "base/units.h"
#include "model/device.h"
#include "unit.h"

#define START (1700000000 * SECOND)
#define MINUTES 60.0
#define HOURS 3600.0
#define TWO_DAYS (48 * HOURS)
#define CAPACITY_GIB 80

enum { LOG_GPUS_MAX = 4 };

/* GPUWHY_SEEDS=1000 tries more. */
static inline int seeds(void)
{
    const char *text = getenv("GPUWHY_SEEDS");
    int64_t count;

    return text && text_to_integer(text, &count) ? (int)count : 6;
}

static inline double uniform(double least, double most)
{
    return least + (most - least) * (double)random_below(1 << 30) / (1 << 30);
}

static inline double noise(double deviation)
{
    return deviation * (uniform(-1, 1) + uniform(-1, 1) + uniform(-1, 1));
}

static inline double exponential(double mean)
{
    return -mean * log(uniform(1e-9, 1));
}

enum gpu_activity {
    ABSENT,  /* no job is on the GPU */
    HOLDING, /* its memory, and no more */
    WORKING,
    LIGHT,     /* always busy, but bound by memory */
    TRICKLING, /* as an evaluation that waits for its input */
    SPINNING,
    UNLOGGED,
};

struct made_sample {
    enum gpu_activity activity;
    double gib;
};

struct made_log {
    double length, interval;
    int gpus;
    size_t rows;
    struct made_sample *samples[LOG_GPUS_MAX];
    struct metric_set left_out;
    double use, watts;   /* when working */
    double light_share;  /* of those watts */
    double memory_noise; /* in GiB */
    bool is_command;
    int exit_code;
};

/* A job that works throughout. Half of the logs lack the memory bus and the power limit. */
static inline struct made_log made_log_new(double length, double interval, int gpus)
{
    struct made_log log = {length, interval, gpus, .rows = (size_t)(length / interval) + 1};
    double gib = uniform(8, 40);

    log.use = uniform(75, 100);
    log.watts = uniform(280, 380);
    log.light_share = uniform(0.5, 0.8);
    if (random_below(2))
        log.left_out = METRIC_SET(METRIC_MEM_UTIL, METRIC_POWER_LIMIT);
    for (int gpu = 0; gpu < gpus; gpu++) {
        log.samples[gpu] = memory_new(log.rows * sizeof(struct made_sample));
        for (size_t row = 0; row < log.rows; row++)
            log.samples[gpu][row] = (struct made_sample){WORKING, gib};
    }
    return log;
}

static inline struct made_log two_days(int gpus)
{
    return made_log_new(TWO_DAYS, (double[]){5, 10, 30, 60}[random_below(4)], gpus);
}

static inline size_t row_at(const struct made_log *log, double time)
{
    return (size_t)fmin(ceil(time / log->interval), (double)log->rows);
}

static inline void paint_gpu(struct made_log *log, int gpu, double from, double to,
                             enum gpu_activity activity)
{
    for (size_t row = row_at(log, from); row < row_at(log, to); row++)
        log->samples[gpu][row].activity = activity;
}

static inline void paint(struct made_log *log, double from, double to, enum gpu_activity activity)
{
    for (int gpu = 0; gpu < log->gpus; gpu++)
        paint_gpu(log, gpu, from, to, activity);
}

/* Each interval is off the period by up to `jitter` of it. */
static inline void paint_every(struct made_log *log, double period, double jitter, double length,
                               enum gpu_activity activity)
{
    double time = period;

    while (time < log->length) {
        paint(log, time, time + length * uniform(0.9, 1.1), activity);
        time += period * (1 + uniform(-jitter, jitter));
    }
}

static inline void paint_at_random(struct made_log *log, double mean_wait, double longest,
                                   enum gpu_activity activity)
{
    double time = exponential(mean_wait);

    while (time < log->length) {
        double end = time + uniform(0, longest);
        paint(log, time, end, activity);
        time = end + exponential(mean_wait);
    }
}

static inline void read_made_sample(const struct made_log *log, struct made_sample sample,
                                    struct reading *reading)
{
    const struct {
        double use, watts, wobble, bus;
    } levels[] = {
        [ABSENT] = {0, 55, 1, 0},
        [HOLDING] = {random_below(300) ? uniform(0, 2) : uniform(5, 40), 70, 2, 0},
        [WORKING] = {log->use + noise(4), log->watts, 20, 40},
        [LIGHT] = {100, log->light_share * log->watts, 8, 75},
        [TRICKLING] = {uniform(3, 15), 90, 8, 4},
        [SPINNING] = {uniform(98, 101), 90, 4, 0},
    };
    double gib = sample.activity == ABSENT ? 0.5 : sample.gib + noise(log->memory_noise);

    *reading = (struct reading){0};
    reading_put(reading, METRIC_UTIL, floor(fmin(levels[sample.activity].use, 100)));
    reading_put(reading, METRIC_POWER,
                levels[sample.activity].watts + noise(levels[sample.activity].wobble));
    reading_put(reading, METRIC_POWER_LIMIT, 400);
    reading_put(reading, METRIC_MEM_UTIL, levels[sample.activity].bus);
    reading_put(reading, METRIC_MEM_USED, gib * GIB);
    reading_put(reading, METRIC_MEM_TOTAL, CAPACITY_GIB * GIB);
    reading->known = metric_set_difference(reading->known, log->left_out);
}

static inline int64_t made_time(double seconds)
{
    return START + (int64_t)(seconds * 1e9);
}

static inline void feed_definitions(const struct made_log *log, struct sink *sink)
{
    struct job job = fact_new(FACT_JOB).job;

    job.start = START;
    job.interval = made_time(log->interval) - START;
    if (log->is_command) {
        job.mode = JOB_RUN;
        TEXT_COPY(job.command, "train");
        job.command_start = START;
        job.command_end = made_time(log->length);
        job.exit_code = log->exit_code;
    }
    sink_job(sink, &job);
    for (int i = 0; i < log->gpus; i++) {
        struct device gpu = device_new(DEVICE_GPU, VENDOR_NVIDIA, i);
        gpu.id = i;
        gpu.given = log->is_command;
        sink_device(sink, &gpu);
    }
}

static inline void feed_rows(const struct made_log *log, double from, double to, struct sink *sink)
{
    for (int gpu = 0; gpu < log->gpus; gpu++) {
        struct table table = {.samples = {.device = gpu, .ticks = true}};
        struct reading reading;
        for (size_t row = row_at(log, from); row < row_at(log, to); row++) {
            if (log->samples[gpu][row].activity == UNLOGGED)
                continue;
            read_made_sample(log, log->samples[gpu][row], &reading);
            table_add(&table, made_time((double)row * log->interval), &reading);
        }
        sink_samples(sink, &table.samples);
        table_free(&table);
    }
}

static inline void made_log_free(struct made_log *log)
{
    for (int gpu = 0; gpu < log->gpus; gpu++)
        free(log->samples[gpu]);
}

/* Frees the log. */
static inline struct result *analyze_log(struct made_log *log)
{
    struct analysis *analysis = analysis_new(false);

    feed_definitions(log, analysis_sink(analysis));
    feed_rows(log, 0, INFINITY, analysis_sink(analysis));
    made_log_free(log);
    return analysis_finish(analysis);
}

/* As a live view has it at the time `now`, given a history that has been fed up to then. */
static inline struct result *analyze_live(const struct made_log *log, struct job_history *history,
                                          double now)
{
    struct analysis *analysis = analysis_new(true);

    feed_definitions(log, analysis_sink(analysis));
    feed_rows(log, now - MINUTES, now, analysis_sink(analysis));
    return analysis_finish_live(analysis, history);
}

static inline const struct finding *find(const struct result *result, const char *id)
{
    FOR_EACH(finding, result->findings.list) {
        if (text_equal(finding->id, id))
            return finding;
    }
    return NULL;
}

static inline void print_findings(const struct result *result)
{
    FOR_EACH(finding, result->findings.list)
        print_message("%s: %s\n", finding->id, finding->message.data);
}

/* Of the findings about dead and dying jobs, the result has one with this id, and no other. With
 * NULL it has none. */
static inline const struct finding *expect_only(const struct result *result, const char *id)
{
    size_t count = 0;

    FOR_EACH(finding, result->findings.list)
        count += strstr("stalled periodic-stall memory-growth silent-host job-failed",
                        finding->id) != NULL;
    if (count != (id != NULL) || (id && !find(result, id))) {
        print_findings(result);
        fail_msg("expected %s", id ? id : "none");
    }
    return id ? find(result, id) : NULL;
}

static inline void expect_healthy(struct made_log *log)
{
    struct result *result = analyze_log(log);

    expect_only(result, NULL);
    result_free(result);
}

static inline double evidence(const struct finding *finding, const char *name)
{
    FOR_EACH(each, finding->evidence) {
        if (text_equal(each->name, name))
            return each->value;
    }
    return NAN;
}

static inline double from_of(const struct finding *finding)
{
    return clock_seconds(finding->when.start - START);
}

static inline double to_of(const struct finding *finding)
{
    return clock_seconds(finding->when.end - START);
}

#define assert_says(text, part)                                 \
    do {                                                        \
        if (!strstr(text, part))                                \
            fail_msg("\"%s\" does not say \"%s\"", text, part); \
    } while (0)
