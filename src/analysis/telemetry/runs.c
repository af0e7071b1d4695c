#include "analysis/telemetry/runs.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/stats/sums.h"
#include "base/units.h"
#include "model/job.h"

enum { NAMED_MAX = 8 };

static bool is_counted(const struct job *job)
{
    return job_has_command(job) && !job->samples_only;
}

static struct run *get_run(struct runs *runs, const struct job *job)
{
    FOR_EACH(run, runs->list) {
        if (run->job->run == job->run)
            return run;
    }
    ARRAY_PUSH(
        runs->list,
        (struct run){.job = job, .span.start = TIME_MAX, .exit_code = -1, .usage = {NAN, NAN}});
    return &runs->list.at[runs->list.count - 1];
}

static void add_file(struct runs *runs, const struct job *job, int64_t last)
{
    struct run *run = get_run(runs, job);
    int64_t start = MAX(job->start, 0), end = MAX(last, start);

    run->span = (struct interval){MIN(run->span.start, start), MAX(run->span.end, end)};
    run->files++;
    runs->command.start = MIN(runs->command.start, MAX(job->command_start, start));
    runs->command.end = MAX(runs->command.end, job->command_end > 0 ? job->command_end : end);
    bool failed_first =
        job->exit_code > 0 && (run->exit_code <= 0 || job->command_end < run->ended);
    if (failed_first || run->exit_code < 0) {
        run->exit_code = job->exit_code;
        run->ended = job->command_end;
    }
}

/* A command that ended before its processes were read twice has only the kernel's total. */
static double unsampled_cores(const struct job *job)
{
    if (job->cpu_time < 0 || job->command_start < 0 || job->command_end <= job->command_start)
        return NAN;
    return (double)job->cpu_time / (double)(job->command_end - job->command_start);
}

/* A file that names no command may still have a job's processes. */
static void add_processes(struct result *result)
{
    struct runs *runs = &result->telemetry.runs;
    bool *sampled = memory_new(result->telemetry.jobs.count + 1);

    FOR_EACH(slot, result->telemetry.devices) {
        const struct job *job = &result->telemetry.jobs.at[(*slot)->source];
        struct job_usage *usage = is_counted(job) ? &get_run(runs, job)->usage : &runs->usage;
        double cores = device_result_mean(*slot, METRIC_JOB_CPU);
        sampled[(*slot)->source] |= !isnan(cores);
        usage->cores = add_known(usage->cores, cores);
        usage->memory = add_known(usage->memory, device_result_max(*slot, METRIC_JOB_RAM));
    }
    FOR_EACH(job, result->telemetry.jobs) {
        if (is_counted(job) && !sampled[job - result->telemetry.jobs.at]) {
            struct job_usage *usage = &get_run(runs, job)->usage;
            usage->cores = add_known(usage->cores, unsampled_cores(job));
        }
    }
    free(sampled);
}

static int compare_starts(const void *a, const void *b)
{
    int64_t x = ((const struct run *)a)->span.start, y = ((const struct run *)b)->span.start;
    return (x > y) - (x < y);
}

static void add_up(struct runs *runs)
{
    int64_t reached = 0, running = 0;
    double core_time = NAN;

    FOR_EACH(run, runs->list) {
        running += MAX(run->span.end - MAX(run->span.start, reached), 0);
        reached = MAX(reached, run->span.end);
        runs->attempts += run == runs->list.at || run->job->attempt != run[-1].job->attempt;
        core_time =
            add_known(core_time, run->usage.cores * (double)(run->span.end - run->span.start));
        runs->usage.memory = fmax(runs->usage.memory, run->usage.memory);
    }
    runs->usage.cores = running ? core_time / (double)running : runs->list.at[0].usage.cores;
}

static void name_run(const struct runs *runs, const struct run *run, struct buffer *out)
{
    if (runs->attempts > 1)
        buffer_printf(out, "attempt %" PRId64 ", ", run->job->attempt + 1);
    if (run->job->step >= 0)
        buffer_printf(out, "step %d", run->job->step);
    else
        buffer_add_text(out, run->job->allocation ? "the allocation" : run->job->id);
}

static void add_notes(struct result *result, struct sink *notes)
{
    const struct runs *runs = &result->telemetry.runs;
    struct buffer list = {0}, name = {0};

    FOR_EACH(run, runs->list) {
        name.size = 0;
        name_run(runs, run, &name);
        if (run->files < run->job->ranks)
            sink_note(notes, "ranks-missing",
                      "%d of the %d ranks of %s are missing, so the totals leave them out.",
                      run->job->ranks - run->files, run->job->ranks, buffer_text(&name));
        if (run - runs->list.at >= NAMED_MAX)
            continue;
        buffer_printf(&list, "%s%s (%s", list.size ? "; " : "", buffer_text(&name),
                      units_duration(run->span.end - run->span.start).text);
        if (run->exit_code > 0)
            buffer_printf(&list, ", exit status %d", run->exit_code);
        bool has_ended = run->job->allocation ? run->job->command_end > 0 : run->exit_code >= 0;
        buffer_add_text(&list, has_ended ? ")" : ", cut short)");
    }
    sink_note(notes, "several-runs", "%sAll %zu runs are counted: %s%s. --job chooses.",
              runs->attempts > 1 ? "The job was requeued. " : "", runs->list.count,
              buffer_text(&list), runs->list.count > NAMED_MAX ? "; and more" : "");
    buffer_free(&list);
    buffer_free(&name);
}

void runs_find(struct result *result, struct sink *notes)
{
    struct runs *runs = &result->telemetry.runs;

    *runs = (struct runs){.command = {TIME_MAX, 0}, .usage = {NAN, NAN}};
    FOR_EACH(job, result->telemetry.jobs) {
        if (is_counted(job))
            add_file(runs, job, result->telemetry.file_ends.at[job - result->telemetry.jobs.at]);
    }
    add_processes(result);
    if (runs->list.count == 0) {
        runs->command = (struct interval){0, TIME_MAX};
        return;
    }
    qsort(runs->list.at, runs->list.count, sizeof *runs->list.at, compare_starts);
    add_up(runs);
    runs->paused = result_pauses_within(
        result, (struct interval){MAX(result->telemetry.start, 0), MAX(result->telemetry.end, 0)});
    if (runs->list.count > 1)
        add_notes(result, notes);
}
