#include "source/merge.h"

#include "base/clock.h"
#include "base/text.h"
#include "source/merged_devices.h"

struct merge_input {
    struct sink sink;
    struct merge *merge;
    size_t file;
    int run;
    struct clock_shift shift;
    struct merged_part *part;
    struct job job; /* as it was last passed on */
};

struct merge {
    struct filter filter; /* only its output and its buffer are used */
    ARRAY(struct merge_input *) inputs;
    ARRAY(struct merged_part *) parts;
    struct merged_devices devices;
    int64_t origin;  /* the first start that was known */
    int last_source; /* whose job was passed on last */
    ARRAY(int64_t) times;
};

static int merged_id(const struct merged_part *part, int id)
{
    const int64_t *merged = id >= 0 ? map_find(&part->ids, (uint64_t)id) : NULL;
    return merged ? (int)*merged : -1;
}

int64_t merged_time(const struct merged_part *part, int64_t time)
{
    return time == UNKNOWN ? UNKNOWN
                           : MIN(MAX(time + clock_shift_at(&part->shift, time), 0), TIME_MAX - 1);
}

static bool is_shifted(const struct merged_part *part)
{
    return part->shift.offset != 0 || part->shift.drift != 0;
}

static bool maps_to_itself(const struct merged_part *part, const struct events *events)
{
    int checked = -1;

    if (is_shifted(part))
        return false;
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event->rank < 0 && part->rank >= 0)
            return false;
        if (event->device < 0 || event->device == checked)
            continue;
        checked = event->device;
        if (merged_id(part, checked) != checked)
            return false;
    }
    return true;
}

static void map_events(const struct merged_part *part, const struct events *events,
                       struct filter *filter)
{
    int own_id = -1, id = -1;
    bool shifted = is_shifted(part);

    if (maps_to_itself(part, events)) {
        sink_events(filter->out, events);
        return;
    }
    ARRAY_RESERVE(filter->kept, events->count);
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        struct event *mapped = &filter->kept.at[filter->kept.count++];
        if (event->device >= 0 && event->device != own_id)
            id = merged_id(part, own_id = event->device);
        *mapped = *event;
        mapped->device = event->device >= 0 ? id : -1;
        mapped->rank = event->rank >= 0 ? event->rank : part->rank;
        if (!shifted)
            continue;
        mapped->start = merged_time(part, event->start);
        mapped->end = MIN(mapped->start + (event->end - event->start), TIME_MAX - 1);
    }
    filter_pass_kept(filter, events);
}

/* For any fact but a job or a device. */
static void map_fact(const struct merged_part *part, const struct fact *original, struct sink *out)
{
    struct fact fact = *original;

    if (fact.kind == FACT_PROCESS)
        fact.process.device = merged_id(part, fact.process.device);
    else if (fact.kind == FACT_NOTE)
        fact.note.device = merged_id(part, fact.note.device);
    else if (fact.kind == FACT_TASK && fact.task.rank < 0)
        fact.task.rank = part->rank;
    if (fact.kind != FACT_PROCESS || fact.process.device >= 0)
        sink_fact(out, &fact);
}

/* Whether both files' times count from the same boot. Where no host is named, only processes that
 * ran at the same time since it show that. */
static bool shares_boot(const struct merge_input *earlier, const struct job *job)
{
    const struct job *other = &earlier->job;

    return earlier->part && other->clock == JOB_CLOCK_BOOT && job->clock == JOB_CLOCK_BOOT &&
           text_equal(other->host, job->host) &&
           (*job->host || (merged_time(earlier->part, job->command_start) <= other->command_end &&
                           merged_time(earlier->part, job->command_end) >= other->command_start));
}

/* A file whose times have no date is laid alongside the first, unless it has another's clock. */
static struct clock_shift place_undated(const struct merge *merge, const struct job *job)
{
    FOR_EACH(earlier, merge->inputs) {
        if (shares_boot(*earlier, job))
            return (*earlier)->shift;
    }
    return (struct clock_shift){.offset = merge->origin - job->start};
}

static void begin_part(struct merge_input *input, const struct job *job)
{
    struct merge *merge = input->merge;

    if (!input->part && job->clock != JOB_CLOCK_WALL && job->start != UNKNOWN)
        input->shift = place_undated(merge, job);
    input->part = memory_new(sizeof *input->part);
    *input->part = (struct merged_part){.source = (int)merge->parts.count,
                                        .file = input->file,
                                        .number = job->part,
                                        .shift = input->shift};
    ARRAY_PUSH(merge->parts, input->part);
}

static void pass_job(struct merge_input *input)
{
    input->merge->last_source = input->job.source;
    sink_job(input->merge->filter.out, &input->job);
}

/* A sink takes a device or an end to belong to the last job, which may be another file's by now. */
static void restate_job(struct merge_input *input)
{
    if (input->merge->last_source != input->part->source)
        pass_job(input);
}

static void take_job(struct merge_input *input, const struct job *original)
{
    struct job *job = &input->job;

    if (input->merge->origin == UNKNOWN)
        input->merge->origin = original->start;
    if (!input->part || original->part != input->part->number)
        begin_part(input, original);
    input->part->rank = original->rank;
    *job = *original;
    job->run += input->run; /* An export has numbered its own runs. */
    job->part = job->source = input->part->source;
    job->start = merged_time(input->part, job->start);
    job->command_start = merged_time(input->part, job->command_start);
    job->command_end = merged_time(input->part, job->command_end);
    if (job->selected_until)
        job->selected_until = merged_time(input->part, job->selected_until);
    pass_job(input);
}

static void take_device(struct merge_input *input, struct device device)
{
    struct merge *merge = input->merge;
    struct merged_part *part = input->part;

    if (merged_id(part, device.id) < 0) {
        int id = merged_devices_match(&merge->devices, &device, part->source);
        *map_get_or_add(&part->ids, (uint64_t)device.id) = id;
        *map_get_or_add(&part->covered_until, (uint64_t)id) =
            merge->devices.list.at[id].last_sample;
    }
    device.id = merged_id(part, device.id);
    device.parent = merged_id(part, device.parent);
    merged_devices_define(&merge->devices, &device);
    restate_job(input);
    sink_device(merge->filter.out, &device);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct merge_input *input = (struct merge_input *)sink;

    if (fact->kind == FACT_END)
        restate_job(input);
    if (fact->kind == FACT_JOB)
        take_job(input, &fact->job);
    else if (fact->kind == FACT_DEVICE)
        take_device(input, fact->device);
    else if (fact->kind != FACT_COLLECTIVE)
        map_fact(input->part, fact, input->merge->filter.out);
}

static void take_samples(struct sink *sink, const struct samples *original)
{
    struct merge *merge = ((struct merge_input *)sink)->merge;
    const struct merged_part *part = ((struct merge_input *)sink)->part;
    struct samples samples = *original;

    samples.device = merged_id(part, samples.device);
    if (samples.device < 0)
        return; /* A filter hid it, or only an earlier part defined it. */
    if (is_shifted(part)) {
        ARRAY_RESERVE(merge->times, samples.rows);
        for (size_t row = 0; row < samples.rows; row++)
            merge->times.at[row] = merged_time(part, samples.time[row]);
        samples.time = merge->times.at;
    }

    int64_t *last_sample = &merge->devices.list.at[samples.device].last_sample;
    *last_sample = MAX(*last_sample, samples.time[samples.rows - 1]);
    samples = samples_within(
        &samples, *map_find(&part->covered_until, (uint64_t)samples.device) + 1, TIME_MAX);
    sink_samples(merge->filter.out, &samples);
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct merge_input *input = (struct merge_input *)sink;

    map_events(input->part, events, &input->merge->filter);
}

static void flush(struct sink *sink)
{
    sink_flush(((struct merge_input *)sink)->merge->filter.out);
}

struct merge *merge_new(struct sink *out)
{
    struct merge *merge = memory_new(sizeof *merge);

    merge->filter.out = out;
    merge->origin = UNKNOWN;
    return merge;
}

void merge_free(struct merge *merge)
{
    FOR_EACH(input, merge->inputs)
        free(*input);
    FOR_EACH(part, merge->parts) {
        map_free(&(*part)->ids);
        map_free(&(*part)->covered_until);
        free(*part);
    }
    free((void *)merge->inputs.at);
    free((void *)merge->parts.at);
    merged_devices_free(&merge->devices);
    filter_free(&merge->filter);
    free(merge->times.at);
    free(merge);
}

struct merge_input *merge_add(struct merge *merge, int run, struct clock_shift shift)
{
    struct merge_input *input = memory_new(sizeof *input);

    *input = (struct merge_input){
        .sink = {.fact = take_fact, .samples = take_samples, .events = take_events, .flush = flush},
        .merge = merge,
        .file = merge->inputs.count,
        .run = run,
        .shift = shift};
    ARRAY_PUSH(merge->inputs, input);
    return input;
}

struct sink *merge_input_sink(struct merge_input *input)
{
    return &input->sink;
}

const struct merged_part *merge_input_part(const struct merge_input *input)
{
    return input->part;
}

const struct merged_part *merge_part(const struct merge *merge, int source)
{
    return (size_t)source < merge->parts.count ? merge->parts.at[source] : NULL;
}

static void mapper_take_fact(struct sink *sink, const struct fact *fact)
{
    struct event_mapper *mapper = (struct event_mapper *)sink;

    if (fact->kind == FACT_JOB)
        mapper->part.rank = fact->job.rank;
    else if (fact->kind != FACT_DEVICE)
        map_fact(&mapper->part, fact, mapper->filter.out);
}

static void mapper_take_events(struct sink *sink, const struct events *events)
{
    struct event_mapper *mapper = (struct event_mapper *)sink;

    map_events(&mapper->part, events, &mapper->filter);
}

struct sink *event_mapper_init(struct event_mapper *mapper, const struct merged_part *part,
                               struct sink *out)
{
    struct sink callbacks = {.fact = mapper_take_fact, .events = mapper_take_events};

    *mapper = (struct event_mapper){filter_new(callbacks, out), *part};
    return &mapper->filter.sink;
}
