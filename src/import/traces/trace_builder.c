#include "import/traces/trace_builder.h"

#include <string.h>

#include "base/text.h"
#include "model/device.h"
#include "model/track.h"

enum { TASKS_MAX = 1 << 16, NOTES_MAX = 4096 };

/* A sink for the held events, which gives them their final times and GPUs. */
struct completer {
    struct sink sink;
    struct trace_builder *builder;
    struct sink *out;
    ARRAY(struct event) events;
};

/* "file:line", or the file alone for line 0. */
struct place {
    char text[512];
};

static struct place place_of(const char *path, size_t line)
{
    struct place place;

    if (line)
        TEXT_FORMAT(place.text, "%s:%zu", path, line);
    else
        TEXT_COPY(place.text, path);
    return place;
}

static void hold_note(struct sink *sink, const struct fact *fact)
{
    struct trace_builder *builder = (struct trace_builder *)sink;

    if (fact->kind == FACT_NOTE && builder->held_notes.count < NOTES_MAX)
        ARRAY_PUSH(builder->held_notes, fact->note);
}

void trace_builder_init(struct trace_builder *builder, struct input *input, const char *format,
                        enum vendor vendor)
{
    *builder = (struct trace_builder){
        {.fact = hold_note}, .job = fact_new(FACT_JOB).job, .vendor = vendor, .input = input};
    held_events_init(&builder->held);
    TEXT_COPY(builder->job.id, text_basename(input->path));
    TEXT_COPY(builder->job.format, format);
}

struct device *trace_builder_gpu(struct trace_builder *builder, int32_t number)
{
    const int64_t *place = map_find(&builder->gpu_places, (uint32_t)number);
    struct input *input = builder->input;

    if (place)
        return &builder->gpus.at[*place];
    if (builder->gpus.count == IMPORT_DEVICES_MAX) {
        if (!input->failed)
            error_set(&input->error, "%s: the trace names more than %d GPUs",
                      place_of(input->path, input->line).text, IMPORT_DEVICES_MAX);
        input->failed = true;
        return NULL;
    }
    struct device gpu = device_new(DEVICE_GPU, VENDOR_NONE, number);
    gpu.id = number;
    *map_get_or_add(&builder->gpu_places, (uint32_t)number) = (int64_t)builder->gpus.count;
    ARRAY_PUSH(builder->gpus, gpu);
    return &builder->gpus.at[builder->gpus.count - 1];
}

/* A profiler that fails to time a GPU operation leaves both its times 0. */
static bool has_possible_times(const struct event *event)
{
    return event->start > -TRACE_TIME_MAX && event->start <= event->end &&
           event->end < TRACE_TIME_MAX && (event->start || event->end || !event_is_on_gpu(event));
}

static void note_order(struct trace_order *order, const struct event *held)
{
    if (event_is_on_gpu(held))
        order->gpu_lag = MAX(order->gpu_lag, order->last_start - held->end);
    order->first_start = order->first_start ? MIN(order->first_start, held->start) : held->start;
    order->last_start = MAX(order->last_start, held->start);
}

void trace_builder_add(struct trace_builder *builder, const struct event *event, const char *name,
                       size_t line)
{
    if (!has_possible_times(event)) {
        trace_builder_lose(builder, line, "its time or its duration is missing or impossible");
        return;
    }
    if (event->device >= 0 && !trace_builder_gpu(builder, event->device))
        return;
    if (event->start != 0)
        trace_span_add(&builder->span, event->start);

    struct event held = *event;
    held.start += TRACE_TIME_MAX;
    held.end += TRACE_TIME_MAX;
    note_order(&builder->order, &held);
    batch_add(&builder->held.batch, &held, name, NULL);
    builder->count++;
}

void trace_builder_lose(struct trace_builder *builder, size_t line, const char *cause)
{
    if (builder->lost < TRACE_LOSSES_QUOTED)
        builder->losses[builder->lost] = (struct trace_loss){builder->input->path, line, cause};
    builder->lost++;
}

void trace_builder_name(struct trace_builder *builder, const struct task *task)
{
    if (builder->tasks.count < TASKS_MAX)
        ARRAY_PUSH(builder->tasks, *task);
}

static void date_job(struct trace_builder *builder)
{
    struct job *job = &builder->job;
    struct time_cluster times = trace_span_largest(&builder->span);
    int64_t base = MIN(MAX(builder->base, 0), TRACE_TIME_MAX);

    /* Small times with no base count from the start too. */
    if (builder->starts_at_zero || (!base && times.first > 0 && times.first < MINUTE))
        times.first = 0;
    builder->base = MAX(base, -times.first);
    job->start = MIN(builder->base + times.first, TIME_MAX - 1);
    /* A file that states its start may hold several attempts of a job, days apart. */
    job->last_event = builder->starts_at_zero ? 0 : MIN(builder->base + times.last, TIME_MAX - 1);
    job->clock = job->start >= EARLIEST_DATE ? JOB_CLOCK_WALL
                 : builder->since_boot       ? JOB_CLOCK_BOOT
                                             : JOB_CLOCK_RELATIVE;
}

static int compare_gpus(const void *a, const void *b)
{
    const struct device *x = a, *y = b;
    int order = strcmp(x->host, y->host);

    order = order ? order : (x->index > y->index) - (x->index < y->index);
    return order ? order : (x->id > y->id) - (x->id < y->id);
}

/* Afterwards a GPU's place is its id. */
static void deliver_gpus(struct trace_builder *builder, struct sink *sink)
{
    if (builder->gpus.count > 0)
        qsort(builder->gpus.at, builder->gpus.count, sizeof(struct device), compare_gpus);
    FOR_EACH(held, builder->gpus) {
        struct device gpu = *held;
        gpu.id = (int)(held - builder->gpus.at);
        gpu.vendor = gpu.vendor == VENDOR_NONE ? builder->vendor : gpu.vendor;
        *map_get_or_add(&builder->gpu_places, (uint32_t)held->id) = gpu.id;
        sink_device(sink, &gpu);
    }
}

static int compare_tasks(const void *a, const void *b)
{
    const struct task *x = a, *y = b;
    int order = track_compare(track_of_thread(x->rank, x->pid, x->thread),
                              track_of_thread(y->rank, y->pid, y->thread));

    order = order ? order : (int)strlen(x->name) - (int)strlen(y->name);
    return order ? order : strcmp(x->name, y->name);
}

static void deliver_tasks(struct trace_builder *builder, struct sink *sink)
{
    if (builder->tasks.count > 0)
        qsort(builder->tasks.at, builder->tasks.count, sizeof(struct task), compare_tasks);
    FOR_EACH(task, builder->tasks)
        sink_fact(sink, &(struct fact){.kind = FACT_TASK, .task = *task});
}

static void complete_events(struct sink *sink, const struct events *held)
{
    struct completer *completer = (struct completer *)sink;
    struct trace_builder *builder = completer->builder;

    ARRAY_RESERVE(completer->events, held->count);
    for (size_t i = 0; i < held->count; i++) {
        struct event *event = &completer->events.at[i];
        *event = held->at[i];
        if (builder->amend)
            builder->amend(builder, event);
        if (event->device >= 0)
            event->device = (int32_t)*map_find(&builder->gpu_places, (uint32_t)event->device);
        int64_t duration = event->end - event->start;
        event->start = MIN(MAX(event->start - TRACE_TIME_MAX + builder->base, 0), TIME_MAX - 1);
        event->end = MIN(event->start + duration, TIME_MAX - 1);
    }
    struct events events = events_with(held, completer->events.at, held->count);
    sink_events(completer->out, &events);
}

static bool deliver_events(struct trace_builder *builder, struct sink *sink, struct error *error)
{
    struct completer completer = {{.events = complete_events}, builder, sink, .events = {0}};
    bool replayed = held_events_replay(&builder->held, &completer.sink, error);

    free(completer.events.at);
    builder->input->lacks_scratch = !replayed;
    return replayed;
}

/* A file in time order loses only its end when it is cut. PyTorch, for one, writes all of the
 * host's time first, and then the GPU's buffers in any order. */
static bool cut_may_leave_holes(const struct trace_builder *builder)
{
    const struct trace_order *order = &builder->order;

    FOR_EACH(note, builder->held_notes) {
        if (text_equal(note->code, NOTE_WORK_MISSING))
            return false;
    }
    return order->gpu_lag > (order->last_start - order->first_start) / 100;
}

static void conclude(const struct trace_builder *builder, struct sink *sink)
{
    struct fact end = fact_new(FACT_END);

    FOR_EACH(note, builder->held_notes)
        sink_fact(sink, &(struct fact){.kind = FACT_NOTE, .note = *note});
    for (int i = 0; i < MIN(builder->lost, TRACE_LOSSES_QUOTED); i++)
        sink_note(sink, "bad-event", "%s: an event was left out: %s.",
                  place_of(builder->losses[i].path, builder->losses[i].line).text,
                  builder->losses[i].cause);
    sink_loss(sink, (struct loss){.events = builder->lost});
    if (!builder->is_cut && !builder->input->truncated)
        sink_fact(sink, &end);
    else if (cut_may_leave_holes(builder))
        sink_note(
            sink, NOTE_WORK_MISSING,
            "%s was cut short, and is not in time order, so GPU work may be missing from any time.",
            builder->input->path);
}

bool trace_builder_deliver(struct trace_builder *builder, const struct import_options *options,
                           struct sink *sink, struct error *error)
{
    if (builder->input->failed)
        return FAIL(error, "%s", builder->input->error.message);
    if (builder->count == 0 && builder->lost > 0)
        return FAIL(error, "%s: an event was left out: %s. No event could be read.",
                    place_of(builder->losses->path, builder->losses->line).text,
                    builder->losses->cause);
    if (builder->count == 0)
        return FAIL(error, "%s: this %s has no events", builder->input->path, builder->job.format);

    date_job(builder);
    sink_job(sink, &builder->job);
    if (options->start_only)
        return true;
    deliver_gpus(builder, sink);
    deliver_tasks(builder, sink);
    if (sink->events && !deliver_events(builder, sink, error))
        return false;
    conclude(builder, sink);
    return true;
}

void trace_builder_free(struct trace_builder *builder)
{
    held_events_free(&builder->held);
    trace_span_free(&builder->span);
    free(builder->gpus.at);
    map_free(&builder->gpu_places);
    free(builder->tasks.at);
    free(builder->held_notes.at);
}
