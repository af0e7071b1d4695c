#include "model/job.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

/* How far apart the hosts of one run may start, where only that says that they are one. */
#define LAUNCH_SPREAD MINUTE
#define EXPORT_SUFFIX "-export"

/* The variables that each scheduler sets. Flux may run inside any of the others. */
static const struct scheduler {
    const char *id, *name, *account, *partition, *user, *step, *attempt;
} schedulers[] = {
    {"SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_JOB_ACCOUNT", "SLURM_JOB_PARTITION", "SLURM_JOB_USER",
     "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
    {"PBS_JOBID", "PBS_JOBNAME", "PBS_ACCOUNT", .partition = "PBS_QUEUE"},
    {"LSB_JOBID", "LSB_JOBNAME", "LSB_PROJECT_NAME", .partition = "LSB_QUEUE"},
    {.id = "FLUX_JOB_ID"},
};

static const char *value_of(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value ? value : "";
}

/* One with no variables if there is none. The id becomes part of a file's name. */
static struct scheduler find_scheduler(void)
{
    for (size_t i = 0; i < LENGTH(schedulers); i++) {
        const char *id = value_of(schedulers[i].id);
        if (*id && !strchr(id, '/'))
            return schedulers[i];
    }
    return (struct scheduler){0};
}

static void remove_host_marks(char *id)
{
    for (char *at = id; (at = strchr(at, '@'));)
        *at = '-';
}

/* Ranks share an id where their launcher gives them something in common. Otherwise those of one
 * host do, and the id says so with an '@'. */
static void make_id(struct job *job, const char *step, const char *launch, int launcher)
{
    bool alone = job->rank < 0 || job->ranks == 1;
    struct buffer id = {0};

    if (*job->batch)
        buffer_printf(&id, "%s.", job->batch);
    /* Open MPI's ranks are in a step on other hosts, and in none on the batch script's. */
    if (*job->batch && *step && (alone || !launch))
        buffer_printf(&id, "%s.", step);
    if (alone)
        buffer_printf(&id, "%s-%d", job->host, getpid());
    else if (launch)
        buffer_add_text(&id, launch);
    else
        buffer_printf(&id, "%d@%s", launcher, job->host);
    TEXT_COPY(job->id, getenv("GPUWHY_JOB") ? value_of("GPUWHY_JOB") : buffer_text(&id));
    if (launch)
        remove_host_marks(job->id);
    buffer_free(&id);
}

void job_identify(struct job *job, const struct rank *rank, int launcher)
{
    struct scheduler scheduler = find_scheduler();
    const char *step = value_of(scheduler.step);

    TEXT_COPY(job->batch, value_of(scheduler.id));
    TEXT_COPY(job->name, value_of(scheduler.name));
    TEXT_COPY(job->account, value_of(scheduler.account));
    TEXT_COPY(job->partition, value_of(scheduler.partition));
    TEXT_COPY(job->user, value_of(*value_of(scheduler.user) ? scheduler.user : "USER"));
    TEXT_COPY(job->driver, value_of("GPUWHY_DRIVER"));
    job->attempt = MAX(rank_number_in(scheduler.attempt), 0);
    job->step =
        rank->launch && text_equal(rank->launch, step) ? rank_number_in(scheduler.step) : -1;
    make_id(job, step, rank->launch, launcher);
}

void job_find_batch(struct job *job)
{
    for (size_t i = 0; i < LENGTH(schedulers) && !*job->batch; i++) {
        const char *name = strstr(job->environment, schedulers[i].id);
        const char *value = name ? text_after(name + strlen(schedulers[i].id), "=") : NULL;
        if (value)
            TEXT_FORMAT(job->batch, "%.*s", (int)strcspn(value, " "), value);
    }
}

bool job_is_recording(const struct job *job)
{
    return job->mode != JOB_LOG;
}

bool job_has_command(const struct job *job)
{
    return (*job->command || job->allocation) && job_is_recording(job);
}

bool job_is_driver(const struct job *job)
{
    return *job->driver && job->rank < 0;
}

void job_mark_as_export(struct job *job)
{
    const struct job original = *job;

    if (!job_is_export(job))
        TEXT_FORMAT(job->id, "%.80s" EXPORT_SUFFIX, original.id);
    remove_host_marks(job->id);
}

bool job_is_export(const struct job *job)
{
    return text_has_extension(job->id, EXPORT_SUFFIX);
}

bool job_is_named(const struct job *job, const char *name)
{
    const char *rest = text_after(job->id, name);
    return (rest && (*rest == '\0' || *rest == '.')) || (*name && text_equal(job->batch, name));
}

/* A profiler writes a file for each process, with its pid or its rank in the name, and may say no
 * more than that. Files that begin at the very same time are copies. */
static bool were_profiled_together(const struct job *a, const struct job *b)
{
    return !job_is_recording(a) && text_equal(a->format, b->format) &&
           text_equal_but_for_digits(a->id, b->id) && a->start != b->start &&
           a->start < b->command_end && b->start < a->command_end;
}

/* rocprofv3 writes a file for each process, with nothing in it that names the run. One host's clock
 * shows which ran together. Two hosts' clocks show nothing, so there the command has to do. */
static bool ran_together(const struct job *a, const struct job *b)
{
    if (!text_equal(a->format, b->format) || a->ranks != b->ranks)
        return false;
    if (!text_equal(a->host, b->host))
        return *a->command && text_equal(a->command, b->command);
    return a->command_start <= b->command_end && b->command_start <= a->command_end;
}

bool job_same_run(const struct job *a, const struct job *b)
{
    if (a->attempt != b->attempt)
        return false;
    if (job_is_driver(a) != job_is_driver(b))
        return text_equal(a->driver, b->driver) && job_is_export(a) == job_is_export(b);
    if (a->clock == JOB_CLOCK_BOOT && b->clock == JOB_CLOCK_BOOT)
        return ran_together(a, b);
    return text_equal(a->id, b->id) || were_profiled_together(a, b) ||
           (strchr(a->id, '@') && strchr(b->id, '@') && a->ranks == b->ranks &&
            text_equal(a->batch, b->batch) && text_equal(a->user, b->user) &&
            !text_equal(a->host, b->host) && llabs(a->start - b->start) < LAUNCH_SPREAD);
}

bool job_same_batch(const struct job *a, const struct job *b)
{
    return *a->batch && text_equal(a->batch, b->batch) && !job_is_export(a) && !job_is_export(b);
}

bool job_are_siblings(const struct job *a, const struct job *b)
{
    return job_same_batch(a, b) && (a->attempt != b->attempt || a->step != b->step);
}
