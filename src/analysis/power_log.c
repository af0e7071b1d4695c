#include "analysis/power_log.h"

#include "analysis/stats/gap_detector.h"
#include "base/clock.h"
#include "base/spool.h"

/* A value that has stood this long has been measured again, on any sensor. */
#define SURELY_FRESH (250 * MILLISECOND)

enum { BLOCK_READINGS = 256, BYTES_IN_MEMORY = 16 << 20, WAIT_US_MAX = (1 << 30) - 1 };

struct gpu_log {
    bool is_gpu;
    bool busy;
    struct power_reading last_poll;
    int64_t last_fresh;
    ARRAY(struct power_reading) latest; /* full blocks go to the spool */
    ARRAY(uint64_t) blocks;             /* their offsets there */
};

struct power_log {
    struct sink sink;
    ARRAY(struct gpu_log) devices; /* by id */
    struct spool *spool;
    size_t count;
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct power_log *log = (struct power_log *)sink;

    if (fact->kind != FACT_DEVICE)
        return;
    ARRAY_EXTEND(log->devices, fact->device.id);
    log->devices.at[fact->device.id].is_gpu = fact->device.kind == DEVICE_GPU;
}

static void add_poll(struct power_log *log, struct gpu_log *gpu, int64_t time, float watts)
{
    struct power_reading last = gpu->last_poll;
    bool changed = last.time && watts != last.watts;
    int64_t wait = changed ? time - last.time : SURELY_FRESH;

    gpu->last_poll = (struct power_reading){
        time, watts, (uint32_t)MIN(wait / MICROSECOND, WAIT_US_MAX) & WAIT_US_MAX, gpu->busy};
    if (!changed && time - gpu->last_fresh < SURELY_FRESH)
        return;
    gpu->last_fresh = time;
    log->count++;
    ARRAY_PUSH(gpu->latest, gpu->last_poll);
    if (gpu->latest.count < BLOCK_READINGS)
        return;
    ARRAY_PUSH(gpu->blocks,
               spool_append(log->spool, gpu->latest.at, BLOCK_READINGS * sizeof *gpu->latest.at));
    gpu->latest.count = 0;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct power_log *log = (struct power_log *)sink;
    struct gpu_log *gpu = &log->devices.at[samples->device];
    int power = samples_column(samples, METRIC_POWER), use = samples_column(samples, METRIC_UTIL);

    for (size_t row = 0; gpu->is_gpu && row < samples->rows && (power >= 0 || use >= 0); row++) {
        const int64_t *value = samples->value + row * samples->width;
        if (use >= 0 && value[use] != UNKNOWN)
            gpu->busy = value[use] > 0;
        if (power >= 0 && value[power] >= 0 && samples->time[row] > gpu->last_poll.time)
            add_poll(log, gpu, samples->time[row], (float)value[power] / 1000);
    }
}

struct power_log *power_log_new(void)
{
    struct power_log *log = memory_new(sizeof *log);

    log->sink = (struct sink){.fact = take_fact, .samples = take_samples};
    log->spool = spool_new(BYTES_IN_MEMORY);
    return log;
}

struct sink *power_log_sink(struct power_log *log)
{
    return &log->sink;
}

size_t power_log_count(const struct power_log *log, int device)
{
    if (device < 0)
        return log->count;
    if ((size_t)device >= log->devices.count)
        return 0;
    const struct gpu_log *gpu = &log->devices.at[device];
    return gpu->blocks.count * BLOCK_READINGS + gpu->latest.count;
}

struct power_reading power_log_last_poll(const struct power_log *log, int device)
{
    return log->devices.at[device].last_poll;
}

bool power_log_read(struct power_log *log, int device,
                    void (*take)(void *context, const struct power_reading *reading), void *context,
                    struct error *error)
{
    struct power_reading block[BLOCK_READINGS];

    FOR_EACH(offset, log->devices.at[device].blocks) {
        if (!spool_read(log->spool, *offset, block, sizeof block))
            return spool_check(log->spool, error);
        for (size_t i = 0; i < BLOCK_READINGS; i++)
            take(context, &block[i]);
    }
    FOR_EACH(reading, log->devices.at[device].latest)
        take(context, reading);
    return true;
}

struct walk {
    power_walker *advance;
    void *context;
    int64_t delay;
    struct gap_detector detector;
    struct power_reading last;
};

/* The last value held until the sensor could have taken the new one. */
static void walk_to(void *context, const struct power_reading *reading)
{
    struct walk *walk = context;
    int64_t time = reading->time - walk->delay;
    bool is_known =
        walk->last.time && !gap_detector_is_gap(&walk->detector, reading->time - walk->last.time);

    walk->advance(walk->context, time - reading->wait_us * MICROSECOND,
                  is_known ? walk->last.watts : -1);
    walk->advance(walk->context, time, is_known ? (walk->last.watts + reading->watts) / 2 : -1);
    walk->last = *reading;
}

void power_log_walk(struct power_log *log, const struct result *result,
                    const struct device_result *gpu, power_walker *advance, void *context)
{
    const struct sensor_model *sensor = result_sensor_model(result, gpu->device.id);
    struct walk walk = {advance, context,
                        .detector = gap_detector_new(gpu->interval, METRIC_POWER)};
    struct power_reading last = power_log_last_poll(log, gpu->device.id);
    struct error error;

    if (sensor && sensor->clear)
        walk.delay = sensor->lag + (sensor->exponential ? sensor->window : sensor->window / 2);
    if (!power_log_read(log, gpu->device.id, walk_to, &walk, &error))
        return;
    walk_to(&walk, &last);
    advance(context, last.time, last.watts);
}

void power_log_free(struct power_log *log)
{
    FOR_EACH(gpu, log->devices) {
        free(gpu->latest.at);
        free(gpu->blocks.at);
    }
    free(log->devices.at);
    spool_free(log->spool);
    free(log);
}
