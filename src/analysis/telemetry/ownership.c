#include "analysis/telemetry/ownership.h"

#include <math.h>

#include "base/text.h"
#include "model/job.h"

static bool is_busy(const struct device_result *gpu)
{
    return device_result_max(gpu, METRIC_UTIL) > 0;
}

static bool is_doubtful(const struct device_result *gpu)
{
    /* In many containers the driver lists no processes at all. */
    return gpu->owner_unknown || gpu->device.lost ||
           (is_busy(gpu) && gpu->processes.count == 0 && !gpu->has_unnamed_others);
}

static void advise(const struct job *job, struct buffer *out)
{
    const char *launcher = job->launcher;

    if (text_equal(launcher, "srun") || text_equal(launcher, "aprun") ||
        text_equal(launcher, "jsrun"))
        buffer_printf(out, "Put gpuwhy inside it: %s [its options] gpuwhy run PROGRAM", launcher);
    else if (text_equal(launcher, "sbatch") || text_equal(launcher, "qsub") ||
             text_equal(launcher, "bsub"))
        buffer_add_text(out, "Put gpuwhy inside the batch script: gpuwhy run PROGRAM");
    else if (text_equal(launcher, "docker") || text_equal(launcher, "podman") ||
             text_equal(launcher, "nerdctl"))
        buffer_printf(out,
                      "Put gpuwhy inside the container: %s run --pid=host -v BUNDLE:/gpuwhy "
                      "[its options] IMAGE /gpuwhy/bin/gpuwhy run PROGRAM",
                      launcher);
    else
        buffer_printf(out, "Put gpuwhy inside it: %s ... gpuwhy run PROGRAM", launcher);
}

static const struct job *job_with_launcher(const struct result *result)
{
    FOR_EACH(job, result->telemetry.jobs) {
        if (*job->launcher)
            return job;
    }
    return NULL;
}

static void note_unseen_work(struct sink *notes, const struct job *job, bool has_gpus)
{
    struct buffer advice = {0};

    advise(job, &advice);
    sink_note(notes, "work-unseen",
              "%s starts its work outside this process tree, and none of it was recognised here. "
              "%sIts CPU, its memory and any other host went unseen. %s",
              job->launcher, has_gpus ? "The totals are for every GPU of this host. " : "",
              buffer_text(&advice));
    buffer_free(&advice);
}

/* The GPUs that pass a test, as "GPU 0" or "GPUs 0, 1 and 5 more". Returns how many. */
static size_t list_gpus(const struct result *result, bool (*test)(const struct device_result *),
                        struct buffer *out)
{
    enum { NAMED_MAX = 8 };
    struct buffer names = {0};
    size_t count = 0;

    FOR_EACH(slot, result->telemetry.devices) {
        if ((*slot)->device.kind == DEVICE_GPU && !(*slot)->whole_host && test(*slot) &&
            count++ < NAMED_MAX)
            buffer_printf(&names, "%s%s", count > 1 ? ", " : "",
                          result_gpu_name(result, &(*slot)->device).text);
    }
    out->size = 0;
    buffer_printf(out, "GPU%s %s", count > 1 ? "s" : "", buffer_text(&names));
    if (count > NAMED_MAX)
        buffer_printf(out, " and %zu more", count - NAMED_MAX);
    buffer_free(&names);
    return count;
}

static bool counted_and_shared(const struct device_result *gpu)
{
    bool has_other = false;

    FOR_EACH(process, gpu->processes)
        has_other |= process->owner == OWNER_OTHER && !process->service;
    return gpu->in_job && gpu->shared && (has_other || gpu->has_unnamed_others) &&
           !gpu->used_by_peers;
}

static bool shared_with_peers(const struct device_result *gpu)
{
    return gpu->in_job && (gpu->used_by_peers || (gpu->given_to_peers && !gpu->used));
}

static bool shared_for_its_parts(const struct device_result *gpu)
{
    return gpu->in_job && gpu->given_in_part;
}

static bool claimed_and_doubtful(const struct device_result *gpu)
{
    return (gpu->used || gpu->given) && gpu->owner_unknown && gpu->processes.count > 0;
}

static bool left_out_but_doubtful(const struct device_result *gpu)
{
    return !gpu->in_job && !gpu->device.forbidden && is_doubtful(gpu) &&
           (is_busy(gpu) || gpu->processes.count > 0);
}

static void note_doubts(struct result *result, struct sink *notes)
{
    struct buffer gpus = {0};

    if (list_gpus(result, counted_and_shared, &gpus))
        sink_note(notes, "gpu-shared",
                  "Another process shared %s with this job. The figures include its work.",
                  buffer_text(&gpus));
    if (list_gpus(result, shared_with_peers, &gpus))
        sink_note(notes, "gpu-shared",
                  "Other ranks shared %s with this one. The figures include their work.",
                  buffer_text(&gpus));
    if (list_gpus(result, shared_for_its_parts, &gpus))
        sink_note(notes, "gpu-shared",
                  "Only some partitions, tiles or MIG instances of %s were given, but the figures "
                  "are for the whole GPU.",
                  buffer_text(&gpus));
    if (list_gpus(result, claimed_and_doubtful, &gpus))
        sink_note(notes, "owner-unknown",
                  "The owner of a process on %s could not be told, as in a container. "
                  "The figures include its work.",
                  buffer_text(&gpus));
    if (list_gpus(result, left_out_but_doubtful, &gpus))
        sink_note(notes, "owner-unknown",
                  "Whose work ran on %s could not be told; it is not in the totals.",
                  buffer_text(&gpus));
    buffer_free(&gpus);
}

static bool is_host_of_other_ranks(const struct result *result, const char *host)
{
    bool samples_only = false;

    FOR_EACH(job, result->telemetry.jobs) {
        if (text_equal(job->host, host) && !job->samples_only)
            return false;
        samples_only |= text_equal(job->host, host);
    }
    return samples_only;
}

/* The job was given no GPU of this host and seen on none, so any GPU that may have worked for it
 * counts. A power trace takes the first GPU, as it does when it has no command. */
static void guess(struct result *result, struct sink *notes, size_t from, size_t to,
                  bool owner_unknown, bool busy)
{
    const struct job *delegating = job_with_launcher(result);
    bool only_first = result->telemetry.jobs.at[0].mode == JOB_POWER;
    const struct device_result *first = NULL;

    for (size_t i = from; i < to; i++) {
        struct device_result *gpu = result->telemetry.devices.at[i];
        if (gpu->device.kind != DEVICE_GPU || gpu->device.forbidden)
            continue;
        first = first ? first : gpu;
        gpu->in_job = gpu->guessed =
            only_first ? gpu == first : delegating || owner_unknown || is_doubtful(gpu);
        gpu->shared |= gpu->has_unnamed_others && is_busy(gpu);
    }
    if (only_first && first)
        sink_note(notes, "owner-unknown",
                  "No process of this job was seen on a traced GPU, so GPU %s is taken. -d chooses "
                  "another.",
                  result_gpu_name(result, &first->device).text);
    else if (delegating)
        note_unseen_work(notes, delegating, first != NULL);
    else if (owner_unknown || busy)
        sink_note(notes, "owner-unknown",
                  "Which GPUs were this job's could not be told, so the totals are for every GPU "
                  "%s. Set CUDA_VISIBLE_DEVICES to say which; in a container, --pid=host lets "
                  "gpuwhy see for itself.",
                  owner_unknown ? "of the host" : "that was busy");
    else if (first)
        sink_note(notes, "no-gpu-used",
                  "No process of this job was seen on a GPU, so there are no GPU totals.");
}

/* Power is measured for the whole GPU. */
static bool is_given_in_part(const struct result *result, const struct device_result *gpu,
                             size_t from, size_t to)
{
    int parts = MAX(gpu->device.partitions, 0);

    if (gpu->device.given_in_part || !gpu->given_parts)
        return gpu->device.given_in_part;
    for (size_t i = from; i < to; i++) {
        const struct device *other = &result->telemetry.devices.at[i]->device;
        parts += other->kind == DEVICE_MIG && other->parent == gpu->device.id;
    }
    return __builtin_popcountll((uint64_t)gpu->given_parts) < parts;
}

static void decide_host(struct result *result, struct sink *notes, size_t from, size_t to)
{
    bool claimed = false, used = false, owner_unknown = false, busy = false;

    for (size_t i = from; i < to; i++)
        used |= result->telemetry.devices.at[i]->used;
    for (size_t i = from; i < to; i++) {
        struct device_result *gpu = result->telemetry.devices.at[i];
        if (gpu->device.kind != DEVICE_GPU)
            continue;
        /* Ranks are often all given every GPU, and each takes one. */
        gpu->given &= !(used && gpu->given_to_peers);
        gpu->in_job =
            (gpu->whole_host && (gpu->ticks > 0 || !gpu->used_by_peers)) || gpu->given || gpu->used;
        gpu->given_in_part = is_given_in_part(result, gpu, from, to);
        gpu->shared |= shared_with_peers(gpu) || gpu->given_in_part;
        /* An allocation's recording never names another job's process. */
        gpu->shared |= gpu->has_unnamed_others && result->telemetry.jobs.at[gpu->source].allocation;
        claimed |= gpu->in_job;
        owner_unknown |= gpu->owner_unknown && !gpu->device.forbidden;
        busy |= is_doubtful(gpu) && !gpu->device.forbidden;
    }
    if (!claimed &&
        !is_host_of_other_ranks(result, result->telemetry.devices.at[from]->device.host))
        guess(result, notes, from, to, owner_unknown, busy);
}

/* A log that names neither its host nor its GPUs may well be of those that were recorded meanwhile.
 */
static void leave_out_likely_duplicates(struct result *result, struct sink *notes)
{
    struct interval recorded = {TIME_MAX, 0};

    FOR_EACH(gpu, result->telemetry.devices) {
        if ((*gpu)->in_job && !isnan((*gpu)->energy.joules) &&
            job_is_recording(&result->telemetry.jobs.at[(*gpu)->source]))
            recorded = (struct interval){MIN(recorded.start, (*gpu)->answers.first),
                                         MAX(recorded.end, (*gpu)->answers.last)};
    }
    FOR_EACH(slot, result->telemetry.devices) {
        struct device_result *gpu = *slot;
        if (!gpu->in_job || job_is_recording(&result->telemetry.jobs.at[gpu->source]) ||
            *gpu->device.host || *gpu->device.uuid || !gpu->answers.first ||
            gpu->answers.first > recorded.end || gpu->answers.last < recorded.start)
            continue;
        gpu->in_job = false;
        sink_note(
            notes, "log-unmatched",
            "The log does not say which GPUs it is of, and they may be the recording's, so they "
            "are not in the totals. Add uuid to nvidia-smi's query to have them matched.");
    }
}

void ownership_decide(struct result *result, struct sink *notes)
{
    for (size_t from = 0, to; from < result->telemetry.devices.count; from = to) {
        to = result_host_end(result, from);
        decide_host(result, notes, from, to);
    }
    leave_out_likely_duplicates(result, notes);
    note_doubts(result, notes);
}
