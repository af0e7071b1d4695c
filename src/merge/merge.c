#include "merge/merge.h"

#include "base/clock.h"
#include "base/names.h"
#include "model/device.h"

struct merged {
    struct device device;
    int source;           /* the last file that had it */
    int64_t taken_before; /* up to when the files before that one covered it */
    int64_t taken;
};

/* The first device that had each text. */
struct index {
    struct names texts;
    ARRAY(size_t) first;
};

struct merge {
    struct sink sink;
    struct sink *out;
    ARRAY(struct merged) devices;
    struct index uuids, hosts;
    int64_t origin; /* the start of the first file */

    int source;
    size_t first_of_source;   /* among the devices, of those that it added */
    ARRAY(int) ids;           /* from the current file's, plus one */
    struct clock_shift shift; /* from its times */
    int run, rank;
    int64_t part; /* -1 until it has said its job */
    ARRAY(int64_t) times;
    ARRAY(struct event) events;
};

static int merged_id(const struct merge *merge, int id)
{
    return id >= 0 && (size_t)id < merge->ids.count ? merge->ids.at[id] - 1 : -1;
}

static int64_t shifted(const struct merge *merge, int64_t time)
{
    return time == UNKNOWN ? UNKNOWN
                           : MIN(MAX(time + clock_shift_at(&merge->shift, time), 0), TIME_MAX - 1);
}

static bool shifts(const struct merge *merge)
{
    return merge->shift.offset != 0 || merge->shift.drift != 0;
}

static void begin_source(struct merge *merge)
{
    merge->source++;
    merge->first_of_source = merge->devices.count;
    FOR_EACH(id, merge->ids)
        *id = 0;
}

/* A file whose times have no date is laid alongside the first. */
static void map_job(struct merge *merge, struct job *job)
{
    if (merge->part >= 0 && job->part != merge->part)
        begin_source(merge);
    bool first_part = merge->part < 0;
    merge->part = job->part;
    merge->rank = job->rank;
    job->run += merge->run; /* An export has numbered its own. */
    job->part = job->source = merge->source;
    if (merge->origin == UNKNOWN)
        merge->origin = job->start;
    if (job->clock != JOB_CLOCK_WALL && job->start != UNKNOWN && first_part)
        merge->shift = (struct clock_shift){.offset = merge->origin - job->start};
    job->start = shifted(merge, job->start);
    job->command_start = shifted(merge, job->command_start);
    job->command_end = shifted(merge, job->command_end);
}

static void index_add(struct index *index, const char *text, size_t device)
{
    if (*text && names_add(&index->texts, text) == index->first.count)
        ARRAY_PUSH(index->first, device);
}

static size_t index_find(const struct index *index, const char *text)
{
    uint32_t number = names_find(&index->texts, text);
    return number == NAME_ABSENT ? SIZE_MAX : index->first.at[number];
}

/* A host's files come together, so the search is through that host's devices and no more. */
static int find_or_add(struct merge *merge, const struct device *device)
{
    size_t from =
        MIN(index_find(&merge->uuids, device->uuid), index_find(&merge->hosts, device->host));

    /* Each rank has processes of its own, however many share a host. */
    for (size_t at = from; device->kind != DEVICE_JOB && at < merge->first_of_source; at++) {
        struct merged *known = &merge->devices.at[at];
        if (known->source == merge->source || !device_same(&known->device, device))
            continue;
        known->source = merge->source;
        known->taken_before = known->taken;
        return known->device.id;
    }
    ARRAY_PUSH(merge->devices,
               (struct merged){.source = merge->source, .taken_before = -1, .taken = -1});
    return (int)merge->devices.count - 1;
}

static void map_device(struct merge *merge, struct device *device)
{
    ARRAY_REACH(merge->ids, device->id);
    if (merge->ids.at[device->id] == 0)
        merge->ids.at[device->id] = find_or_add(merge, device) + 1;

    device->id = merged_id(merge, device->id);
    device->parent = merged_id(merge, device->parent);
    merge->devices.at[device->id].device = *device;
    index_add(&merge->uuids, device->uuid, (size_t)device->id);
    index_add(&merge->hosts, device->host, (size_t)device->id);
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct merge *merge = (struct merge *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_JOB)
        map_job(merge, &fact.job);
    else if (fact.kind == FACT_DEVICE)
        map_device(merge, &fact.device);
    else if (fact.kind == FACT_PROCESS)
        fact.process.device = merged_id(merge, fact.process.device);
    else if (fact.kind == FACT_NOTE)
        fact.note.device = merged_id(merge, fact.note.device);
    else if (fact.kind == FACT_TASK && fact.task.rank < 0)
        fact.task.rank = merge->rank;
    if (fact.kind != FACT_COLLECTIVE && (fact.kind != FACT_PROCESS || fact.process.device >= 0))
        sink_fact(merge->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *original)
{
    struct merge *merge = (struct merge *)sink;
    struct samples samples = *original;

    samples.device = merged_id(merge, samples.device);
    if (samples.device < 0)
        return; /* an earlier part of the file said it, but not this one */
    if (shifts(merge)) {
        ARRAY_RESERVE(merge->times, samples.rows);
        for (size_t row = 0; row < samples.rows; row++)
            merge->times.at[row] = shifted(merge, samples.time[row]);
        samples.time = merge->times.at;
    }

    struct merged *merged = &merge->devices.at[samples.device];
    merged->taken = MAX(merged->taken, samples.time[samples.rows - 1]);
    samples = samples_within(&samples, merged->taken_before + 1, TIME_MAX);
    sink_samples(merge->out, &samples);
}

static bool changes_nothing(const struct merge *merge, const struct events *events)
{
    if (shifts(merge))
        return false;
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if ((event->rank < 0 && merge->rank >= 0) ||
            (event->device >= 0 && merged_id(merge, event->device) != event->device))
            return false;
    }
    return true;
}

static void take_events(struct sink *sink, const struct events *original)
{
    struct merge *merge = (struct merge *)sink;
    struct events events = *original;

    if (!changes_nothing(merge, original)) {
        ARRAY_RESERVE(merge->events, events.count);
        for (size_t i = 0; i < events.count; i++) {
            struct event *event = &merge->events.at[i];
            *event = events.at[i];
            event->device = merged_id(merge, event->device);
            event->rank = event->rank < 0 ? merge->rank : event->rank;
            event->start = shifted(merge, event->start);
            event->end = MIN(event->start + (events.at[i].end - events.at[i].start), TIME_MAX - 1);
        }
        events.at = merge->events.at;
    }
    sink_events(merge->out, &events);
}

static void flush(struct sink *sink)
{
    sink_flush(((struct merge *)sink)->out);
}

struct merge *merge_new(struct sink *out)
{
    struct merge *merge = memory_new(sizeof *merge);

    merge->sink = (struct sink){take_fact, take_samples, take_events, flush};
    merge->out = out;
    merge->origin = UNKNOWN;
    merge->source = -1;
    return merge;
}

struct sink *merge_next(struct merge *merge, int run, struct clock_shift shift)
{
    begin_source(merge);
    merge->run = run;
    merge->shift = shift;
    merge->part = merge->rank = -1;
    return &merge->sink;
}

void merge_free(struct merge *merge)
{
    names_free(&merge->uuids.texts);
    names_free(&merge->hosts.texts);
    free(merge->uuids.first.at);
    free(merge->hosts.first.at);
    free(merge->devices.at);
    free(merge->ids.at);
    free(merge->times.at);
    free(merge->events.at);
    free(merge);
}
