#include "analysis/overlap.h"

#include "analysis/time_merge.h"
#include "base/clock.h"

enum { FULL = 100 };

/* The GPUs' use at one time, in percent. */
struct use {
    size_t unknown, at_percent[FULL + 1];
    int64_t sum;
    int most; /* no GPU is above it */
};

static void count_gpu(struct use *use, const struct overlap_logs *logs,
                      const struct time_merge_input *gpu, int sign)
{
    int percent = gpu->has_ended ? -1 : logs->busy_percent(gpu->reader.tag);

    *(percent < 0 ? &use->unknown : &use->at_percent[percent]) += (size_t)sign;
    use->sum += (int64_t)sign * MAX(percent, 0);
    use->most = MAX(use->most, percent);
}

/* Readings are means, which do not show whether GPUs worked together or in turns. So no GPU is
 * taken to be busy only for what their sum leaves. */
static void add_time(struct overlap *overlap, struct use *use, size_t gpus, double seconds)
{
    while (use->most > 0 && use->at_percent[use->most] == 0)
        use->most--;
    overlap->seconds += seconds;
    overlap->mean_busy += seconds * (double)use->sum / (double)(FULL * gpus);
    overlap->most_busy += seconds * use->most / FULL;
    overlap->none_busy += seconds * (double)MAX(FULL - use->sum, 0) / FULL;
}

struct overlap overlap_find(const struct overlap_logs *logs, struct interval span)
{
    size_t gpus = logs->gpus.count;
    double *none_busy_before = memory_new((logs->cpus.count + 1) * sizeof *none_busy_before);
    struct time_merge merge = {0};
    struct overlap overlap = {0};
    struct use use = {0};
    int64_t now = span.start;

    FOR_EACH(log, logs->gpus)
        time_merge_add(&merge, *log);
    FOR_EACH(gpu, merge.inputs)
        count_gpu(&use, logs, *gpu, 1);
    FOR_EACH(log, logs->cpus)
        time_merge_add(&merge, *log);
    for (const struct time_merge_input *input; (input = time_merge_first(&merge));) {
        int64_t until = MIN(input->reader.time, span.end);
        if (until > now && gpus > 0 && use.unknown == 0)
            add_time(&overlap, &use, gpus, clock_seconds(until - now));
        now = MAX(now, until);
        if (input->number < gpus) {
            count_gpu(&use, logs, input, -1);
            time_merge_advance(&merge);
            count_gpu(&use, logs, input, 1);
            continue;
        }
        size_t cpu = input->number - gpus;
        if (input->reader.tag != TIME_LOG_UNKNOWN)
            logs->cpu_seconds[cpu] +=
                (overlap.none_busy - none_busy_before[cpu]) * MIN(input->reader.tag, FULL) / FULL;
        none_busy_before[cpu] = overlap.none_busy;
        time_merge_advance(&merge);
    }
    time_merge_free(&merge);
    free(none_busy_before);
    return overlap;
}
