#include "export/otf2_job.h"

#include "base/text.h"

static const char schema[] =
    "PRAGMA journal_mode = OFF; BEGIN;"
    "CREATE TABLE events(part, rank, pid, device, track, is_stream, start, end, depth, is_mpi, "
    "event);"
    "CREATE TABLE samples(part, device, time, tick, reading);";

struct thread_key {
    char text[40];
};

static struct thread_key thread_key(int part, int pid, int thread)
{
    struct thread_key key;

    TEXT_FORMAT(key.text, "%d %d %d", part, pid, thread);
    return key;
}

void otf2_job_check(struct otf2_job *job, int status)
{
    if (job->status == SQLITE_OK && status != SQLITE_DONE)
        job->status = status;
}

/* The row's last column is the blob. */
static void insert(struct otf2_job *job, sqlite3_stmt *row, const int64_t *numbers, size_t count,
                   const void *blob, size_t size)
{
    if (job->status != SQLITE_OK)
        return;
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(row, (int)i + 1, numbers[i]);
    sqlite3_bind_blob(row, (int)count + 1, blob, (int)size, SQLITE_STATIC);
    otf2_job_check(job, sqlite3_step(row));
    sqlite3_reset(row);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct otf2_job *job = (struct otf2_job *)sink;

    if (fact->kind == FACT_JOB) {
        job->part = (int)fact->job.part;
        ARRAY_EXTEND(job->parts, job->part);
        TEXT_COPY(job->parts.at[job->part].host, fact->job.host);
        job->parts.at[job->part].run = fact->job.run;
        job->world_size = MAX(job->world_size, fact->job.ranks);
    } else if (fact->kind == FACT_DEVICE) {
        ARRAY_EXTEND(job->devices, fact->device.id);
        job->devices.at[fact->device.id] = fact->device;
    } else if (fact->kind == FACT_TASK) {
        const struct task *task = &fact->task;
        uint32_t number =
            names_add(&job->thread_keys, thread_key(job->part, task->pid, task->thread).text);
        ARRAY_EXTEND(job->threads, number);
        job->threads.at[number] = *task;
        job->world_size = MAX(job->world_size, task->ranks);
    }
    buffer_printf(&job->facts, "%s ", fact_kind_name(fact->kind));
    fact_format(fact, &job->facts);
    buffer_add_char(&job->facts, '\0');
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct otf2_job *job = (struct otf2_job *)sink;
    struct otf2_value values[METRIC_COUNT];

    for (size_t row = 0; row < samples->rows; row++) {
        const int64_t place[] = {job->part, samples->device, samples->time[row], samples->ticks};
        size_t count = 0;
        for (size_t column = 0; column < samples->width; column++) {
            int64_t stored = samples->value[row * samples->width + column];
            if (stored != UNKNOWN)
                values[count++] = (struct otf2_value){samples->metric[column], stored};
        }
        insert(job, job->add_sample, place, LENGTH(place), values, count * sizeof *values);
    }
}

/* Of events that have the same times, a range is the outermost, and a call's messages come last. */
static int depth_of(const struct event *event)
{
    return event_role(event) == ROLE_RANGE ? 0 : event_role(event) == ROLE_MESSAGE ? 2 : 1;
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct otf2_job *job = (struct otf2_job *)sink;

    job->renumbered.count = 0;
    for (size_t i = 0; i < events->name_count; i++)
        ARRAY_PUSH(job->renumbered, names_add(&job->names, events->names[i]));
    for (size_t i = 0; i < events->count; i++) {
        struct event event = events->at[i];
        bool on_gpu = event_is_on_gpu(&event);
        const int64_t place[] = {job->part,        event.rank,
                                 event.pid,        on_gpu ? event.device : -1,
                                 event.track,      on_gpu,
                                 event.start,      event.end,
                                 depth_of(&event), event_kind_is_mpi(event.kind)};
        event.name = job->renumbered.at[event.name];
        event.arguments = arguments_copy(&job->arguments, events->arguments, event.arguments);
        event.stack = stacks_copy(&job->stacks, events->stacks, event.stack);
        insert(job, job->add_event, place, LENGTH(place), &event, sizeof event);
    }
}

void otf2_job_init(struct otf2_job *job)
{
    *job = (struct otf2_job){.sink = {take_fact, take_samples, take_events, NULL}};
    otf2_job_check(job, sqlite3_open("", &job->database));
    otf2_job_check(job, sqlite3_exec(job->database, schema, NULL, NULL, NULL));
    otf2_job_check(job, sqlite3_prepare_v2(job->database,
                                           "INSERT INTO events VALUES (?,?,?,?,?,?,?,?,?,?,?)", -1,
                                           &job->add_event, NULL));
    otf2_job_check(job, sqlite3_prepare_v2(job->database, "INSERT INTO samples VALUES (?,?,?,?,?)",
                                           -1, &job->add_sample, NULL));
}

const char *otf2_job_thread_name(const struct otf2_job *job, int part, int pid, int thread)
{
    uint32_t number = names_find(&job->thread_keys, thread_key(part, pid, thread).text);

    return number == NAME_ABSENT ? "" : job->threads.at[number].name;
}

void otf2_job_free(struct otf2_job *job)
{
    sqlite3_finalize(job->add_event);
    sqlite3_finalize(job->add_sample);
    sqlite3_close(job->database);
    names_free(&job->names);
    arguments_free(&job->arguments);
    stacks_free(&job->stacks);
    buffer_free(&job->facts);
    free(job->parts.at);
    free(job->devices.at);
    names_free(&job->thread_keys);
    free(job->threads.at);
    free(job->renumbered.at);
}
