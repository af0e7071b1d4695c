#include "analysis/account/thread_samples.h"

#include "analysis/stats/sums.h"
#include "analysis/utilization_log.h"
#include "base/text.h"
#include "model/job.h"

enum { TOTALS_MAX = 1 << 20 }; /* later stacks count as none */

/* From worst to best. In a container, a GPU's processes have other pids. */
enum claim { NO_CLAIM, MAY_HAVE_THE_JOB, HAS_THE_JOB, HAS_THE_PROCESS };

static enum claim claim_of(const struct device_result *gpu, int pid)
{
    enum claim claim = gpu->given || gpu->owner_unknown ? MAY_HAVE_THE_JOB : NO_CLAIM;

    FOR_EACH(process, gpu->processes) {
        if (process->owner == OWNER_JOB)
            claim = MAX(claim, process->pid == pid ? HAS_THE_PROCESS : HAS_THE_JOB);
        else if (process->owner == OWNER_UNKNOWN)
            claim = MAX(claim, MAY_HAVE_THE_JOB);
    }
    return claim;
}

/* A process that is on several GPUs is judged by the busiest. */
static struct process_gpu find_gpu(struct thread_samples *samples,
                                   const struct timeline_track *thread,
                                   const struct pass_context *context)
{
    const struct telemetry_result *telemetry = &context->result->telemetry;
    const struct device_result *best = NULL;
    enum claim best_claim = NO_CLAIM;

    FOR_EACH(slot, telemetry->by_id) {
        const struct device_result *gpu = *slot;
        if (!gpu || gpu->device.kind == DEVICE_JOB ||
            !utilization_log_of(context->utilization, gpu->device.id) ||
            !text_equal(gpu->device.host, telemetry->jobs.at[thread->file].host))
            continue;
        enum claim claim = claim_of(gpu, thread->id.pid);
        if (claim > best_claim || (best && claim == best_claim &&
                                   gpu->history.busy_seconds > best->history.busy_seconds)) {
            best = gpu;
            best_claim = claim;
        }
    }
    if (!best)
        return (struct process_gpu){.is_known = true};
    ARRAY_EXTEND(samples->gpus, best->device.id);
    struct sampled_gpu **gpu = &samples->gpus.at[best->device.id];
    if (!*gpu) {
        *gpu = memory_new(sizeof **gpu);
        (*gpu)->first_work = best->history.active.start ? best->history.active.start : TIME_MAX;
        (*gpu)->reader.log = utilization_log_of(context->utilization, best->device.id);
    }
    return (struct process_gpu){true, best_claim == HAS_THE_PROCESS, .gpu = *gpu};
}

/* Keeps the readings that overlap the span. Samples come in order, but they overlap each other. */
static void read_idleness(struct sampled_gpu *gpu, struct interval span)
{
    size_t passed = 0;

    while (gpu->reader.time < span.end && time_log_next(&gpu->reader)) {
        if (gpu->reader.time > span.start)
            ARRAY_PUSH(gpu->readings, (struct idleness){gpu->reader.time, gpu->reader.tag});
    }
    while (passed < gpu->readings.count && gpu->readings.at[passed].until <= span.start)
        passed++;
    if (passed > 0)
        memmove(gpu->readings.at, gpu->readings.at + passed,
                (gpu->readings.count -= passed) * sizeof *gpu->readings.at);
}

static void add_idleness(struct sample_total *total, struct sampled_gpu *gpu,
                         const struct slice *sample)
{
    int64_t from = MIN(MAX(sample->start, gpu->first_work), sample->end);

    add_saturating(&total->before_work, from - sample->start);
    read_idleness(gpu, (struct interval){sample->start, sample->end});
    for (size_t i = 0; i < gpu->readings.count && from < sample->end; i++) {
        int64_t time = MAX(MIN(gpu->readings.at[i].until, sample->end) - from, 0);
        from += time;
        if (gpu->readings.at[i].percent == TIME_LOG_UNKNOWN)
            continue;
        add_saturating(&total->after_work, time);
        add_saturating(&total->idle, time / 100 * gpu->readings.at[i].percent);
    }
}

static struct sample_total *find_total(struct thread_samples *samples, struct sample_total wanted)
{
    uint64_t key = map_mix(map_mix(1, map_key((int32_t)wanted.track, (int32_t)wanted.stack)),
                           (uint64_t)wanted.state << 1 | wanted.is_in_driver);
    const int64_t *index = map_find(&samples->by_key, key);

    if (index)
        return &samples->totals.at[*index];
    if (wanted.stack && samples->totals.count >= TOTALS_MAX) {
        wanted.stack = 0;
        return find_total(samples, wanted);
    }
    *map_get_or_add(&samples->by_key, key) = (int64_t)samples->totals.count;
    ARRAY_PUSH(samples->totals, wanted);
    return &samples->totals.at[samples->totals.count - 1];
}

void thread_samples_add(struct thread_samples *samples, const struct slices *slices,
                        const struct pass_context *context)
{
    ARRAY_EXTEND(samples->processes, slices->tables->tracks.processes.count - 1);
    for (const struct slice *sample = slices->at; sample < slices->at + slices->count; sample++) {
        const struct timeline_track *thread = slices_track(slices, sample);
        struct process_gpu *process = &samples->processes.at[thread->process];
        if (samples->totals.count == 0)
            samples->span.start = sample->start;
        samples->span.end = MAX(samples->span.end, sample->end);
        struct sample_total *total = find_total(
            samples, (struct sample_total){sample->track, sample->stack,
                                           slices_name(slices, sample)->thread_state,
                                           .is_in_driver = sample->flags & EVENT_IN_DRIVER});
        add_saturating(&total->time, sample->end - sample->start);
        if (!process->is_known) {
            *process = find_gpu(samples, thread, context);
            process->is_driver = job_is_driver(&context->result->telemetry.jobs.at[thread->file]);
        }
        if (process->gpu)
            add_idleness(total, process->gpu, sample);
    }
}

/* The evidence that a thread feeds a GPU, from worst to best. */
enum feeding { FEEDS_NOTHING, IS_MAIN_THREAD, IS_MAIN_THREAD_ON_GPU, USES_DRIVER };

struct thread_sums {
    enum feeding feeding;
    bool is_loader_worker, is_spark_worker;
    bool drives; /* it is a main thread of a Spark driver */
    int64_t idle, idle_outside_driver;
};

static struct thread_sums *sum_threads(const struct thread_samples *samples,
                                       const struct tracks *tracks, const uint32_t *of_stacks,
                                       const struct sites *sites)
{
    struct thread_sums *threads = memory_new(tracks->list.count * sizeof *threads);

    FOR_EACH(total, samples->totals) {
        const struct timeline_track *track = &tracks->list.at[total->track];
        const struct site *site = &sites->list.at[of_stacks[total->stack]];
        struct thread_sums *thread = &threads[total->track];
        enum feeding feeding = !site->deep.file                ? FEEDS_NOTHING
                               : total->is_in_driver           ? USES_DRIVER
                               : track->id.id != track->id.pid ? FEEDS_NOTHING
                               : samples->processes.at[track->process].is_listed
                                   ? IS_MAIN_THREAD_ON_GPU
                                   : IS_MAIN_THREAD;
        thread->feeding = MAX(thread->feeding, feeding);
        thread->is_loader_worker |= site->traits & FRAME_LOADER_WORKER;
        thread->is_spark_worker |= site->traits & FRAME_SPARK_WORKER;
        thread->drives |=
            feeding == IS_MAIN_THREAD && samples->processes.at[track->process].is_driver;
        add_saturating(&thread->idle, total->idle);
        add_saturating(&thread->idle_outside_driver, total->is_in_driver ? 0 : total->idle);
    }
    return threads;
}

/* Keeps each process's threads that have its best evidence. A main thread that is no more than that
 * counts only if no other thread does. */
static void choose_feeders(struct thread_sums *threads, const struct tracks *tracks)
{
    enum feeding *best = memory_new(tracks->processes.count * sizeof *best), best_of_all = 0;

    for (size_t i = 0; i < tracks->list.count; i++) {
        enum feeding *of_process = &best[tracks->list.at[i].process];
        threads[i].feeding = threads[i].is_loader_worker ? FEEDS_NOTHING : threads[i].feeding;
        *of_process = MAX(*of_process, threads[i].feeding);
        best_of_all = MAX(best_of_all, threads[i].feeding);
    }
    for (size_t i = 0; i < tracks->list.count; i++) {
        if (threads[i].feeding < best[tracks->list.at[i].process] ||
            threads[i].feeding < MIN(best_of_all, IS_MAIN_THREAD_ON_GPU))
            threads[i].feeding = FEEDS_NOTHING;
    }
    free(best);
}

/* A GPU's utilization is a mean over a tenth of a second or more, so it seems partly idle even
 * while its host waits for it. That share belongs to the thread's time outside the driver. */
static void blame_idleness(struct sample_total *total, const struct thread_sums *thread,
                           const struct site *site, int64_t *tallies, struct sampled_host *host)
{
    double scaled =
        (double)total->idle * (double)thread->idle / (double)MAX(thread->idle_outside_driver, 1);
    int64_t idle = total->is_in_driver ? 0 : (int64_t)MIN(scaled, (double)total->after_work);

    total->blamed = idle;
    add_saturating(&total->blamed, total->before_work);
    add_saturating(&tallies[TALLY_IDLE], total->blamed);
    add_saturating(&tallies[TALLY_SAMPLED_IDLE], idle);
    add_saturating(&tallies[TALLY_BEFORE_WORK], total->before_work);
    add_saturating(&host->time_before_work, total->before_work);
    add_saturating(&host->fed_time, total->after_work);
    add_saturating(&host->idle_time, idle);
    if (site->traits & FRAME_READS_INPUT || total->state == THREAD_READING)
        add_saturating(&host->input_time, idle);
}

static void tally_time(const struct sample_total *total, const struct site *site, int64_t *tallies,
                       struct sampled_host *host)
{
    bool is_worker = site->traits & FRAME_LOADER_WORKER, fetches = site->traits & FRAME_FETCHES;

    add_saturating(&tallies[thread_state_is_on_cpu(total->state) ? TALLY_CPU : TALLY_WAIT],
                   total->time);
    if (total->state == THREAD_RUNNABLE)
        add_saturating(&tallies[TALLY_CORE_WAIT], total->time);
    if (is_worker && fetches)
        add_saturating(&tallies[TALLY_LOADER_WORKERS], total->time);
    else if (fetches)
        add_saturating(&host->lone_loader_time, total->time);
    else if (site->traits & FRAME_AWAITS_WORKERS)
        add_saturating(&host->loader_wait, total->time);
    host->is_pytorch |= site->traits & FRAME_PYTORCH;
    /* The driver's own threads have no stack. */
    if (!thread_state_is_blocked(total->state) && (total->stack || !total->is_in_driver))
        add_saturating(thread_state_is_on_cpu(total->state) ? &host->cpu_time : &host->core_wait,
                       total->time);
}

/* While its executors work, a driver waits on a socket or a lock. */
static void tally_driver(const struct sample_total *total, int64_t *tallies,
                         struct sampled_host *host)
{
    if (total->state >= THREAD_NETWORK && total->state != THREAD_SLEEP)
        return;
    add_saturating(&tallies[TALLY_DRIVER], total->time);
    add_saturating(&host->driver_time, total->time);
}

void thread_samples_tally(struct thread_samples *samples, const struct tracks *tracks,
                          const uint32_t *of_stacks, bool blames_idleness,
                          struct site_tallies *tallies, struct sampled_host *host)
{
    struct thread_sums *threads = sum_threads(samples, tracks, of_stacks, &tallies->sites);

    choose_feeders(threads, tracks);
    FOR_EACH(total, samples->totals) {
        uint32_t number = sites_in_state(&tallies->sites, of_stacks[total->stack], total->state);
        const struct site *site = &tallies->sites.list.at[number];
        tally_time(total, site, site_tallies_of(tallies, number), host);
        const struct thread_sums *thread = &threads[total->track];
        bool drives = thread->drives && !thread->is_spark_worker;
        /* Between tasks, Spark's worker waits for the driver to send one. */
        bool has_no_task =
            thread->is_spark_worker && total->state == THREAD_NETWORK && !site->own.file;
        if (drives)
            tally_driver(total, site_tallies_of(tallies, number), host);
        if (blames_idleness && (thread->feeding || drives) && !has_no_task)
            blame_idleness(total, thread, site, site_tallies_of(tallies, number), host);
    }
    add_saturating(&host->duration, samples->span.end - samples->span.start);
    free(threads);
}

void thread_samples_free(struct thread_samples *samples)
{
    FOR_EACH(gpu, samples->gpus) {
        if (*gpu)
            free((*gpu)->readings.at);
        free(*gpu);
    }
    free((void *)samples->gpus.at);
    free(samples->totals.at);
    free(samples->processes.at);
    map_free(&samples->by_key);
}
