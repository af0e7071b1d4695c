#include "analysis/trends/gpu_trend.h"

#include "base/units.h"

/* Where a log gives memory only as a share, the thresholds take the GPU to have this much. */
#define NOMINAL_MEMORY (32.0 * GIB)

/* Most of a long recording is plain work, of which one sample in so long is enough. */
#define STRIDE (10 * SECOND)

/* A batch's column of each metric, or -1, and what its stored values are multiplied by. */
struct column {
    int at;
    double scale;
};

struct columns {
    struct column use, watts, limit_watts, memory, capacity, memory_bus, clock;
    int throttle;
};

struct gpu_trend *gpu_trend_new(void)
{
    struct gpu_trend *gpu = memory_new(sizeof *gpu);

    gpu->latest = (struct gpu_sample){
        .watts = NAN, .limit_watts = NAN, .memory = NAN, .memory_bus = NAN, .clock = NAN};
    gpu->baseline = INFINITY;
    gpu->leak.kind = MEMORY_OF_GPU;
    return gpu;
}

static struct column find_column(const struct samples *samples, enum metric metric, double unit)
{
    return (struct column){samples_column(samples, metric), unit * metric_in_units(metric, 1)};
}

static struct columns find_columns(const struct samples *samples)
{
    return (struct columns){.use = find_column(samples, METRIC_UTIL, 0.01),
                            .watts = find_column(samples, METRIC_POWER, 1),
                            .limit_watts = find_column(samples, METRIC_POWER_LIMIT, 1),
                            .memory = find_column(samples, METRIC_MEM_USED, 1),
                            .capacity = find_column(samples, METRIC_MEM_TOTAL, 1),
                            .memory_bus = find_column(samples, METRIC_MEM_UTIL, 0.01),
                            .clock = find_column(samples, METRIC_SM_CLOCK, 1),
                            .throttle = samples_column(samples, METRIC_THROTTLE)};
}

/* Leaves `value` as it is if the row does not have it. */
static bool read_cell(const int64_t *row, struct column column, double *value)
{
    if (column.at < 0 || row[column.at] == UNKNOWN)
        return false;
    *value = (double)row[column.at] * column.scale;
    return true;
}

static void end_job(struct gpu_trend *gpu, enum stall_end end)
{
    struct periodic_stall periodic = gpu_job_periodic_stall(&gpu->job);

    suspects_add(&gpu->suspects, &gpu->job, &periodic, end);
    if (periodic.lost.seconds > gpu->periodic.lost.seconds)
        gpu->periodic = periodic;
    if (workload_is_known(&gpu->job.workload))
        gpu->last_work = gpu->job.work.end;
    gpu_job_clear(&gpu->job);
    leak_finder_end_stretch(&gpu->leak);
}

/* The stored form of a column's least plain value. Where that is unknown, any value will do. */
static int64_t stored_bound(struct column column, double least)
{
    return least > 0 ? (int64_t)fmin(least / column.scale + 1, 0x1p62) : UNKNOWN;
}

/* How many rows from `first` on are plain work, with no gap before them and within one stride. */
static int count_plain_rows(const struct gpu_trend *gpu, const struct samples *samples,
                            const struct columns *columns, size_t first)
{
    struct plain_work least;
    int64_t before = gpu->latest.span.end, until = before + STRIDE;
    size_t i = first;

    if (columns->use.at < 0 || !gpu_job_plain_work(&gpu->job, &least))
        return 0;
    int64_t use = stored_bound(columns->use, least.use),
            watts = stored_bound(columns->watts, least.watts),
            memory = stored_bound(columns->memory, least.memory);
    for (; i < samples->rows && samples->time[i] <= until; before = samples->time[i++]) {
        const int64_t *row = samples->value + i * samples->width;
        if (samples->time[i] <= before || samples->time[i] - before > gpu->gaps.usual_limit ||
            row[columns->use.at] < use ||
            (columns->watts.at >= 0 && row[columns->watts.at] < watts) ||
            (columns->memory.at >= 0 && row[columns->memory.at] < memory))
            break;
    }
    return (int)(i - first);
}

static void take_use(struct gpu_trend *gpu, int64_t time, int rows)
{
    struct gpu_sample *sample = &gpu->latest;
    int64_t wait = time - sample->span.end;
    bool is_gap = rows == 1 && (!gpu->has_utilization || gap_detector_is_gap(&gpu->gaps, wait));

    sample->span = (struct interval){is_gap ? time : sample->span.end, time};
    sample->rows = rows;
    sample->seconds = is_gap ? 0 : clock_seconds(wait);
    if ((is_gap && gpu->is_in_new_run) || gpu_job_has_left(&gpu->job, sample, gpu->baseline))
        end_job(gpu, STALL_FREED);
    gpu->has_utilization = true;
    gpu->is_in_new_run = false;
    gpu_job_take(&gpu->job, sample, gpu->baseline);
    if (!gpu->job.work.end && sample->memory < gpu->baseline)
        gpu->baseline = sample->memory;
}

/* A job loads its model before it works, and one that has stalled no longer leaks. */
static void take_memory(struct gpu_trend *gpu, int64_t time)
{
    const struct gpu_job *job = &gpu->job;
    double bytes = gpu->latest.memory;
    bool stands_still = job->pauses.current.samples > 0 && bytes == gpu->leak.latest;

    if (!gpu->has_utilization || (workload_is_known(&job->workload) && !stands_still))
        leak_finder_take(&gpu->leak, time, bytes);
}

/* The row stands for `rows`, of which it is the last. */
static void take_row(struct gpu_trend *gpu, const struct columns *columns, int64_t time,
                     const int64_t *row, int rows)
{
    struct gpu_sample *latest = &gpu->latest;
    bool has_memory = read_cell(row, columns->memory, &latest->memory);

    read_cell(row, columns->watts, &latest->watts);
    read_cell(row, columns->limit_watts, &latest->limit_watts);
    read_cell(row, columns->capacity, &gpu->leak.capacity);
    read_cell(row, columns->memory_bus, &latest->memory_bus);
    read_cell(row, columns->clock, &latest->clock);
    if (columns->throttle >= 0 && row[columns->throttle] != UNKNOWN)
        latest->is_throttled = row[columns->throttle] & THROTTLE_HARMFUL;
    /* In a live view, two ranks may have sampled one GPU. */
    if (time > latest->span.end && read_cell(row, columns->use, &latest->use))
        take_use(gpu, time, rows);
    if (has_memory)
        take_memory(gpu, time);
}

void gpu_trend_take(struct gpu_trend *gpu, const struct samples *samples)
{
    struct columns columns = find_columns(samples);

    gpu->memory_is_percent |= columns.memory.at < 0 && isnan(gpu->latest.memory) &&
                              samples_column(samples, METRIC_MEM_USED_PCT) >= 0;
    if (gpu->memory_is_percent) {
        columns.memory = find_column(samples, METRIC_MEM_USED_PCT, NOMINAL_MEMORY / 100);
        columns.capacity.at = -1;
        gpu->leak.capacity = NOMINAL_MEMORY;
    }
    for (size_t i = 0; i < samples->rows; i++) {
        int rows = count_plain_rows(gpu, samples, &columns, i);
        rows = MAX(rows, 1);
        i += (size_t)rows - 1;
        take_row(gpu, &columns, samples->time[i], samples->value + i * samples->width, rows);
    }
}

struct memory_size gpu_trend_size(const struct gpu_trend *gpu, double bytes)
{
    return (struct memory_size){gpu->memory_is_percent ? 100 * bytes / NOMINAL_MEMORY : bytes,
                                gpu->memory_is_percent};
}

void gpu_trend_free(struct gpu_trend *gpu)
{
    if (!gpu)
        return;
    gpu_job_clear(&gpu->job);
    leak_finder_free(&gpu->leak);
    free(gpu->suspects.list.at);
    free(gpu);
}
