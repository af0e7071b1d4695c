#include "analysis/summary.h"

#include <math.h>
#include <string.h>

#include "analysis/absences.h"
#include "analysis/ownership.h"
#include "analysis/pairing.h"
#include "analysis/rules/rules.h"
#include "base/text.h"
#include "model/job.h"

static void apportion_gpus(struct summary *summary)
{
    FOR_EACH(gpu, summary->by_id) {
        if (*gpu && (*gpu)->device.kind == DEVICE_GPU && !absences_hide_work(summary))
            apportion_gpu(summary, *gpu);
    }
}

static void reach_time(struct summary *summary, int64_t time)
{
    int64_t *end = &summary->file_ends.at[summary->current];
    *end = MAX(*end, time);
}

static void take_job(struct summary *summary, const struct job *job)
{
    summary->has_several_runs |= job->run > 0;
    if (summary->current != (size_t)job->source) {
        activity_end_file(summary->activity);
        /* In one run, a host's files come together, so its GPUs will get no more work. */
        if (job->mode != JOB_LOG && !summary->has_several_runs &&
            summary->current < summary->jobs.count &&
            !text_equal(job->host, summary->jobs.at[summary->current].host))
            apportion_gpus(summary);
        summary->metered.count = 0;
    }
    summary->current = (size_t)job->source;
    ARRAY_REACH(summary->jobs, summary->current);
    ARRAY_REACH(summary->file_ends, summary->current);
    summary->jobs.at[summary->current] = *job;
    if (job_has_command(job))
        reach_time(summary, job->command_end);
    summary->activity->meetings.run = (uint32_t)job->run;
    summary->activity->keeps_all_work = summary->apportion.several_files && job->mode == JOB_LOG;
    if (!*job->command)
        return;
    FOR_EACH(device, summary->metered)
        energy_meter_set_job((*device)->coverage.meter, job);
}

static void take_answer(struct answers *answers, int64_t time)
{
    const struct interval *longest = &answers->longest_silence;

    if (answers->last && answers->failures > 1 &&
        answers->last_failure - answers->last > longest->end - longest->start)
        answers->longest_silence = (struct interval){answers->last, answers->last_failure};
    answers->first = answers->first ? answers->first : time;
    answers->last = time;
    answers->failures = 0;
}

/* Keeps what the last file that had the device said of it. */
static void end_file_of(const struct summary *summary, struct device_summary *known)
{
    known->given |= known->device.given;
    known->given_parts |= known->device.given_parts;
    known->given_to_peers |= known->device.given_to_peers;
    known->coverage.until = MAX(known->coverage.until, summary->file_ends.at[known->source]);
}

static void take_device(struct summary *summary, const struct device *device)
{
    const struct job *job = &summary->jobs.at[summary->current];

    ARRAY_REACH(summary->by_id, device->id);
    struct device_summary *known = summary->by_id.at[device->id];
    bool new_to_file = !known || known->source != job->source;
    if (!known) {
        known = summary->by_id.at[device->id] = memory_new(sizeof *known);
        known->coverage = coverage_new();
    } else if (new_to_file) {
        end_file_of(summary, known);
        /* Nobody asked it anything between two runs. */
        if (known->answers.last && job->start > known->coverage.until)
            take_answer(&known->answers, job->start);
    }
    if (new_to_file && device->kind != DEVICE_CORE) {
        coverage_begin_file(&known->coverage, job);
        ARRAY_PUSH(summary->metered, known);
    }
    known->device = *device;
    known->source = job->source;
    known->interval = job->interval;
    known->course.longest_wait = cadence_new(job->interval, METRIC_UTIL).limit;
    known->unconditional |= !job_has_command(job);
    known->timeless |= job->clock == JOB_CLOCK_ASSUMED;
}

static void take_process(struct device_summary *gpu, const struct process *process)
{
    gpu->used |= process->owner == OWNER_JOB;
    gpu->used_by_peers |= process->owner == OWNER_PEER;
    gpu->untold |= process->pid < 0 && process->owner == OWNER_UNKNOWN && !process->service;
    gpu->has_strangers |= process->pid < 0 && process->owner == OWNER_OTHER;
    if (process->pid < 0)
        return;

    FOR_EACH(known, gpu->processes) {
        if (known->pid == process->pid) {
            struct process earlier = *known;
            *known = *process;
            known->memory = MAX(earlier.memory, process->memory);
            known->since = MIN(earlier.since, process->time);
            /* A rank's recorder takes the other ranks for strangers. */
            known->owner = earlier.owner == OWNER_JOB ? OWNER_JOB : process->owner;
            return;
        }
    }
    if (gpu->processes.count == SUMMARY_PROCESSES_MAX)
        return;
    ARRAY_PUSH(gpu->processes, *process);
    gpu->processes.at[gpu->processes.count - 1].since = process->time;
}

static void take_note(struct summary *summary, const struct note *note)
{
    const struct device_summary *about = summary_device(summary, note->device);

    if (about && about->coverage.meter && text_equal(note->code, "impossible-counter"))
        energy_meter_distrust_counter(about->coverage.meter);
    FOR_EACH(known, summary->notes) {
        if (known->device == note->device && text_equal(known->text, note->text))
            return;
    }
    if (summary->notes.count < SUMMARY_NOTES_MAX)
        ARRAY_PUSH(summary->notes, *note);
}

static uint64_t task_key(int rank, int pid, int thread)
{
    return map_key((int32_t)((uint32_t)pid ^ (uint32_t)rank << 22), thread);
}

static void take_task(struct summary *summary, const struct task *task)
{
    struct ranks *ranks = &summary->activity->ranks;

    ranks->expected = MAX(ranks->expected, task->ranks);
    if (summary->tasks.count == SUMMARY_TASKS_MAX)
        return;
    int64_t *number =
        map_reach(&summary->tasks_by_id, task_key(task->rank, task->pid, task->thread));
    if (*number == 0)
        *number = (int64_t)summary->tasks.count + 1;
    ARRAY_REACH(summary->tasks, *number - 1);
    summary->tasks.at[*number - 1] = *task;
}

static void add_count(int64_t *total, int64_t more)
{
    *total = MIN(*total + more, TIME_MAX - 1);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct summary *summary = (struct summary *)sink;

    switch (fact->kind) {
    case FACT_JOB:
        take_job(summary, &fact->job);
        break;
    case FACT_DEVICE:
        take_device(summary, &fact->device);
        break;
    case FACT_PROCESS:
        take_process(summary_device(summary, fact->process.device), &fact->process);
        break;
    case FACT_NOTE:
        take_note(summary, &fact->note);
        break;
    case FACT_TASK:
        take_task(summary, &fact->task);
        break;
    case FACT_COLLECTIVE:
        break;
    case FACT_LOSS:
        add_count(&summary->lost.samples, fact->loss.samples);
        add_count(&summary->lost.events, fact->loss.events);
        add_count(&summary->lost.blocks, fact->loss.blocks);
        break;
    case FACT_END:
        summary->ends++;
        add_count(&summary->recorder_cpu_time, MAX(fact->end.recorder_cpu_time, 0));
        break;
    }
}

/* A tick at which nothing could be read is a lost sample. */
static void count_ticks(struct summary *summary, struct device_summary *device,
                        const struct samples *samples)
{
    for (size_t row = 0; row < samples->rows; row++) {
        const int64_t *value = samples->value + row * samples->width, *end = value + samples->width;
        while (value < end && *value == UNKNOWN)
            value++;
        if (value < end) {
            device->ticks++;
            take_answer(&device->answers, samples->time[row]);
        } else if (device->device.kind == DEVICE_GPU) {
            summary->lost.samples++;
            device->answers.failures++;
            device->answers.last_failure = samples->time[row];
        }
    }
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct summary *summary = (struct summary *)sink;
    struct device_summary *device = summary_device(summary, samples->device);
    int64_t last = samples->time[samples->rows - 1];

    if (summary->start == UNKNOWN || samples->time[0] < summary->start)
        summary->start = samples->time[0];
    summary->end = MAX(summary->end, last);
    reach_time(summary, last);
    if (samples->ticks)
        count_ticks(summary, device, samples);
    if (device->device.kind == DEVICE_GPU)
        course_add(&device->course, samples);
    if (device->device.kind == DEVICE_GPU && summary->activity->specimens)
        specimens_add_samples(summary->activity->specimens, samples,
                              (struct interval){summary->activity->start, summary->activity->end});

    for (size_t column = 0; column < samples->width; column++) {
        enum metric metric = samples->metric[column];
        if (!device->stats[metric]) {
            device->stats[metric] = memory_new(sizeof(struct stats));
            *device->stats[metric] = stats_new(cadence_new(device->interval, metric));
        }
        stats_add(device->stats[metric], samples, column);
        if (device->coverage.meter)
            energy_meter_add(device->coverage.meter, samples, column);
    }
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct summary *summary = (struct summary *)sink;

    activity_add(summary->activity, events, (int)summary->current);
}

static void flush(struct sink *sink)
{
    struct summary *summary = (struct summary *)sink;

    FOR_EACH(device, summary->metered)
        energy_meter_settle((*device)->coverage.meter);
}

struct summary *summary_new(void)
{
    struct summary *summary = memory_new(sizeof *summary);
    summary->sink = (struct sink){take_fact, take_samples, take_events, flush};
    summary->activity = activity_new();
    summary->start = summary->end = UNKNOWN;
    return summary;
}

void summary_want_portions(struct summary *summary, bool several_files)
{
    summary->activity->specimens = &summary->apportion.specimens;
    summary->apportion.several_files = several_files;
}

static int compare_devices(const void *a, const void *b)
{
    const struct device *x = &(*(struct device_summary *const *)a)->device;
    const struct device *y = &(*(struct device_summary *const *)b)->device;
    int hosts = strverscmp(x->host, y->host);

    if (hosts != 0)
        return hosts;
    if (x->kind != y->kind || x->vendor != y->vendor)
        return x->kind != y->kind ? (int)x->kind - (int)y->kind : (int)x->vendor - (int)y->vendor;
    return x->index != y->index ? (x->index > y->index) - (x->index < y->index) : x->id - y->id;
}

static void finish_device(struct device_summary *device)
{
    struct energy energy = coverage_finish(&device->coverage);

    FOR_EACH(process, device->processes) {
        device->shared |= process->owner == OWNER_OTHER && !process->service;
        device->untold |= process->owner == OWNER_UNKNOWN && !process->service;
    }
    device->energy = device->timeless ? energy_unknown() : energy;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (device->stats[metric] && device->stats[metric]->count == 0) {
            free(device->stats[metric]);
            device->stats[metric] = NULL;
        }
    }
}

/* A job that is no rank stands for rank 0, unless it has ranks within it. */
static void add_ranks_with_files(struct summary *summary)
{
    struct ranks *ranks = &summary->activity->ranks;
    bool has_ranks_within = ranks->expected > 0 || ranks->list.count > 1;

    FOR_EACH(job, summary->jobs) {
        bool is_rank = job->rank >= 0 || (job_has_command(job) && !has_ranks_within);
        ranks->expected = MAX(ranks->expected, job->ranks);
        if (!is_rank || job->aside)
            continue;
        struct rank_summary *rank = ranks_reach(ranks, MAX(job->rank, 0));
        if (rank->has_own_file && summary->jobs.at[rank->source].start > job->start)
            continue; /* A rank is shown as it was in the last run that had it. */
        rank->has_own_file = true;
        rank->source = (int)(job - summary->jobs.at);
        rank->pid = job->pid >= 0 ? job->pid : rank->pid;
    }
}

static void finish_activity(struct summary *summary)
{
    struct activity *activity = summary->activity;

    activity_end_file(activity);
    FOR_EACH(slot, summary->by_id) {
        if (*slot)
            end_file_of(summary, *slot);
    }
    pairing_join(summary);
    apportion_gpus(summary);
    add_ranks_with_files(summary);
    activity_finish(activity, &summary->sink);
    for (size_t id = 0; id < activity->gpus.count; id++) {
        if (activity->gpus.at[id].has_context || activity->gpus.at[id].busy.count)
            summary->by_id.at[id]->used = true;
    }
    if (activity->count > 0) {
        summary->start =
            summary->start == UNKNOWN ? activity->start : MIN(summary->start, activity->start);
        summary->end = MAX(summary->end, activity->end);
    }
    absences_note_events(summary);
}

/* Drops the notes that a finding stands for. */
static void drop_replaced_notes(struct summary *summary)
{
    size_t kept = 0;

    FOR_EACH(note, summary->notes) {
        bool replaced = false;
        FOR_EACH(key, summary->findings.replaced_notes)
            replaced |= key->device == note->device && text_equal(key->code, note->code);
        if (!replaced)
            summary->notes.at[kept++] = *note;
    }
    summary->notes.count = kept;
}

void summary_finish(struct summary *summary)
{
    if (summary->jobs.count == 0)
        take_job(summary, &(struct job){.start = UNKNOWN, .interval = UNKNOWN});
    finish_activity(summary);
    FOR_EACH(slot, summary->by_id) {
        if (!*slot)
            continue;
        finish_device(*slot);
        if (!(*slot)->absorbed)
            ARRAY_PUSH(summary->devices, *slot);
    }
    if (summary->devices.at)
        qsort(summary->devices.at, summary->devices.count, sizeof(struct device_summary *),
              compare_devices);
    for (size_t from = 0; from < summary->devices.count; from = summary_host_end(summary, from))
        summary->hosts++;
    summary->complete = summary->ends >= summary->jobs.count && summary->lost.blocks == 0;
    absences_find_unlogged(summary);
    runs_find(summary);
    absences_note_ranks(summary);
    ownership_decide(summary);
    totals_add_up(summary);
    apportion_finish(summary);
    summary->findings = rules_evaluate(summary);
    drop_replaced_notes(summary);
}

void summary_free(struct summary *summary)
{
    FOR_EACH(slot, summary->by_id) {
        struct device_summary *device = *slot;
        if (!device)
            continue;
        coverage_finish(&device->coverage);
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            free(device->stats[metric]);
        free(device->processes.at);
        free(device);
    }
    free(summary->by_id.at);
    free(summary->devices.at);
    free(summary->jobs.at);
    free(summary->file_ends.at);
    free(summary->runs.list.at);
    free(summary->notes.at);
    rules_free_findings(&summary->findings);
    apportion_free(&summary->apportion);
    free(summary->tasks.at);
    free((void *)summary->metered.at);
    map_free(&summary->tasks_by_id);
    activity_free(summary->activity);
    free(summary);
}

const char *summary_thread_name(const struct summary *summary, const struct event *event)
{
    const int64_t *number =
        map_find(&summary->tasks_by_id, task_key(event->rank, event->pid, event->track));
    return number && !event_is_on_gpu(event) && event->track >= 0
               ? summary->tasks.at[*number - 1].name
               : NULL;
}
