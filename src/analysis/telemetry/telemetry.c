#include "analysis/telemetry/telemetry.h"

#include "analysis/telemetry/device_energy.h"
#include "analysis/telemetry/utilization_history.h"
#include "base/text.h"
#include "model/device.h"
#include "model/job.h"

enum { PROCESSES_MAX = 1000 /* of each GPU */, THREADS_MAX = 50000 };

struct telemetry {
    struct sink sink;
    struct telemetry_result *out;
    struct sink *notes;
    size_t file;                          /* that is being read */
    ARRAY(struct device_energy) energies; /* by device id */
    ARRAY(int) metered;                   /* the devices of this file that have an energy meter */
};

static struct device_result *find_device(const struct telemetry *telemetry, int id)
{
    return (size_t)id < telemetry->out->by_id.count ? telemetry->out->by_id.at[id] : NULL;
}

static void extend_file(struct telemetry *telemetry, int64_t time)
{
    int64_t *end = &telemetry->out->file_ends.at[telemetry->file];
    *end = MAX(*end, time);
}

static void take_job(struct telemetry *telemetry, const struct job *job)
{
    struct telemetry_result *out = telemetry->out;

    if (telemetry->file != (size_t)job->source)
        telemetry->metered.count = 0;
    telemetry->file = (size_t)job->source;
    ARRAY_EXTEND(out->jobs, telemetry->file);
    ARRAY_EXTEND(out->file_ends, telemetry->file);
    out->jobs.at[telemetry->file] = *job;
    if (job_has_command(job))
        extend_file(telemetry, job->command_end);
    if (!*job->command && !job->allocation)
        return;
    FOR_EACH(id, telemetry->metered)
        energy_meter_set_job(telemetry->energies.at[*id].meter, job);
}

static void take_answer(struct tick_history *answers, int64_t time)
{
    const struct interval *longest = &answers->longest_silence;

    if (answers->last && answers->failures > 1 &&
        answers->last_failure - answers->last > longest->end - longest->start)
        answers->longest_silence = (struct interval){answers->last, answers->last_failure};
    answers->first = answers->first ? answers->first : time;
    answers->last = time;
    answers->failures = 0;
}

/* Keeps what the device's last file said of it, before another file describes it anew. */
static void end_file_of(struct telemetry *telemetry, struct device_result *known)
{
    struct device_energy *energy = &telemetry->energies.at[known->device.id];

    known->given |= known->device.given;
    known->given_parts |= known->device.given_parts;
    known->given_to_peers |= known->device.given_to_peers;
    energy->until = MAX(energy->until, telemetry->out->file_ends.at[known->source]);
}

static void take_device(struct telemetry *telemetry, const struct device *device)
{
    struct telemetry_result *out = telemetry->out;
    const struct job *job = &out->jobs.at[telemetry->file];

    ARRAY_EXTEND(out->by_id, device->id);
    ARRAY_EXTEND(telemetry->energies, device->id);
    struct device_result *known = out->by_id.at[device->id];
    struct device_energy *energy = &telemetry->energies.at[device->id];
    bool is_new = !known, new_to_file = is_new || known->source != job->source;
    if (is_new) {
        known = out->by_id.at[device->id] = memory_new(sizeof *known);
        *energy = device_energy_new();
    } else if (new_to_file) {
        end_file_of(telemetry, known);
        /* The time between two runs is no silence: nobody was asking. */
        if (known->answers.last && job->start > energy->until)
            take_answer(&known->answers, job->start);
    }
    if (new_to_file && device->kind != DEVICE_CORE) {
        device_energy_begin_file(energy, job);
        ARRAY_PUSH(telemetry->metered, device->id);
    }
    /* A log of the same GPU does not say what its trace did. */
    struct device earlier = is_new ? *device : known->device;
    known->device = *device;
    device_learn_processors(&known->device, &earlier);
    if (device->kind == DEVICE_MIG && find_device(telemetry, device->parent))
        find_device(telemetry, device->parent)->has_instances = true;
    known->traced_id = device->id;
    known->source = job->source;
    known->interval = job->interval;
    known->history.longest_wait = gap_detector_new(job->interval, METRIC_UTIL).limit;
    known->whole_host |= !job_has_command(job);
    known->has_no_times |= job->clock == JOB_CLOCK_ASSUMED;
}

static void take_process(struct device_result *gpu, const struct process *process)
{
    gpu->used |= process->owner == OWNER_JOB;
    gpu->used_by_peers |= process->owner == OWNER_PEER;
    gpu->owner_unknown |= process->pid < 0 && process->owner == OWNER_UNKNOWN && !process->service;
    gpu->has_unnamed_others |= process->pid < 0 && process->owner == OWNER_OTHER;
    if (process->pid < 0)
        return;

    FOR_EACH(known, gpu->processes) {
        if (known->pid == process->pid) {
            struct process earlier = *known;
            *known = *process;
            known->memory = MAX(earlier.memory, process->memory);
            known->since = MIN(earlier.since, process->time);
            /* A rank's recorder takes the other ranks' processes for someone else's. */
            known->owner = earlier.owner == OWNER_JOB ? OWNER_JOB : process->owner;
            return;
        }
    }
    if (gpu->processes.count == PROCESSES_MAX)
        return;
    ARRAY_PUSH(gpu->processes, *process);
    gpu->processes.at[gpu->processes.count - 1].since = process->time;
}

static void take_note(struct telemetry *telemetry, const struct fact *fact)
{
    int id = fact->note.device;

    if (text_equal(fact->note.code, "impossible-counter") && find_device(telemetry, id) &&
        telemetry->energies.at[id].meter)
        energy_meter_distrust_counter(telemetry->energies.at[id].meter);
    sink_fact(telemetry->notes, fact);
}

static void take_task(struct telemetry_result *out, const struct task *task)
{
    out->expected_ranks = MAX(out->expected_ranks, task->ranks);
    if (out->threads.count == THREADS_MAX)
        return;
    uint32_t number =
        names_add(&out->thread_keys, result_thread_key(task->rank, task->pid, task->thread).text);
    ARRAY_EXTEND(out->threads, number);
    out->threads.at[number] = *task;
}

static void add_count(int64_t *total, int64_t more)
{
    *total = MIN(*total + more, TIME_MAX - 1);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct telemetry *telemetry = (struct telemetry *)sink;
    struct telemetry_result *out = telemetry->out;

    switch (fact->kind) {
    case FACT_JOB:
        take_job(telemetry, &fact->job);
        break;
    case FACT_DEVICE:
        take_device(telemetry, &fact->device);
        break;
    case FACT_PROCESS:
        take_process(find_device(telemetry, fact->process.device), &fact->process);
        break;
    case FACT_NOTE:
        take_note(telemetry, fact);
        break;
    case FACT_TASK:
        take_task(out, &fact->task);
        break;
    case FACT_LOSS:
        add_count(&out->lost.samples, fact->loss.samples);
        add_count(&out->lost.events, fact->loss.events);
        add_count(&out->lost.blocks, fact->loss.blocks);
        break;
    case FACT_END:
        out->ends++;
        add_count(&out->recorder_cpu_time, MAX(fact->end.recorder_cpu_time, 0));
        break;
    default:
        break;
    }
}

/* A tick at which nothing could be read from a GPU is a lost sample. */
static void count_ticks(struct telemetry_result *out, struct device_result *device,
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
            out->lost.samples++;
            device->answers.failures++;
            device->answers.last_failure = samples->time[row];
        }
    }
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct telemetry *telemetry = (struct telemetry *)sink;
    struct telemetry_result *out = telemetry->out;
    struct device_result *device = find_device(telemetry, samples->device);
    struct energy_meter *meter = telemetry->energies.at[samples->device].meter;
    int64_t last = samples->time[samples->rows - 1];

    if (out->start == UNKNOWN || samples->time[0] < out->start)
        out->start = samples->time[0];
    out->end = MAX(out->end, last);
    extend_file(telemetry, last);
    if (samples->ticks)
        count_ticks(out, device, samples);
    if (device->device.kind == DEVICE_GPU)
        utilization_history_add(&device->history, samples);

    for (size_t column = 0; column < samples->width; column++) {
        enum metric metric = samples->metric[column];
        if (!device->stats[metric]) {
            device->stats[metric] = memory_new(sizeof(struct series_stats));
            *device->stats[metric] = series_stats_new(gap_detector_new(device->interval, metric));
        }
        series_stats_add(device->stats[metric], samples, column);
        if (meter)
            energy_meter_add(meter, samples, column);
    }
}

static void flush(struct sink *sink)
{
    struct telemetry *telemetry = (struct telemetry *)sink;

    FOR_EACH(id, telemetry->metered)
        energy_meter_settle(telemetry->energies.at[*id].meter);
}

struct telemetry *telemetry_new(struct telemetry_result *out, struct sink *notes)
{
    struct telemetry *telemetry = memory_new(sizeof *telemetry);

    *telemetry = (struct telemetry){
        {.fact = take_fact, .samples = take_samples, .flush = flush}, .out = out, .notes = notes};
    out->start = out->end = UNKNOWN;
    return telemetry;
}

struct sink *telemetry_sink(struct telemetry *telemetry)
{
    return &telemetry->sink;
}

static void end_samples_of(struct telemetry *telemetry, struct device_result *device)
{
    struct energy energy = device_energy_finish(&telemetry->energies.at[device->device.id]);

    end_file_of(telemetry, device);
    device->energy = device->has_no_times ? energy_unknown() : energy;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (device->stats[metric] && device->stats[metric]->count == 0) {
            free(device->stats[metric]);
            device->stats[metric] = NULL;
        }
    }
}

void telemetry_end_samples(struct telemetry *telemetry)
{
    if (telemetry->out->jobs.count == 0)
        take_job(telemetry, &(struct job){.start = UNKNOWN, .interval = UNKNOWN});
    FOR_EACH(slot, telemetry->out->by_id) {
        if (*slot)
            end_samples_of(telemetry, *slot);
    }
    telemetry->metered.count = 0;
}

void telemetry_free(struct telemetry *telemetry)
{
    free(telemetry->energies.at);
    free(telemetry->metered.at);
    free(telemetry);
}
