#include "merge/merge.h"

#include "base/clock.h"
#include "model/device.h"

struct merged {
    struct device device;
    int source;           /* the last file that had it */
    bool given_earlier;   /* by a file before that one */
    int64_t taken_before; /* up to when those files covered it */
    int64_t taken;
};

struct merge {
    struct sink sink;
    struct sink *out;
    ARRAY(struct merged) devices;
    int64_t origin; /* the start of the first file */

    int source;
    ARRAY(int) ids; /* from the current file's, plus one */
    int64_t shift;  /* from its times */
    ARRAY(int64_t) times;
    ARRAY(struct event) events;
};

static int merged_id(const struct merge *merge, int id)
{
    return id >= 0 && (size_t)id < merge->ids.count ? merge->ids.at[id] - 1 : -1;
}

static int64_t shifted(const struct merge *merge, int64_t time)
{
    return MIN(MAX(time + merge->shift, 0), TIME_MAX - 1);
}

/* A file whose times have no date is laid alongside the first. */
static void map_job(struct merge *merge, struct job *job)
{
    job->source = merge->source;
    if (job->start == UNKNOWN)
        return;
    if (merge->origin == UNKNOWN)
        merge->origin = job->start;
    if (job->clock != JOB_CLOCK_WALL)
        merge->shift = merge->origin - job->start;
}

static int find_or_add(struct merge *merge, const struct device *device)
{
    FOR_EACH(known, merge->devices) {
        /* Each rank has processes of its own, however many share a host. */
        if (known->source == merge->source || device->kind == DEVICE_JOB ||
            !device_same(&known->device, device))
            continue;
        known->source = merge->source;
        known->given_earlier = known->device.given;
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
    struct merged *merged = &merge->devices.at[device->id];
    device->given |= merged->given_earlier;
    merged->device = *device;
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
    sink_fact(merge->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *original)
{
    struct merge *merge = (struct merge *)sink;
    struct samples samples = *original;

    samples.device = merged_id(merge, samples.device);
    if (merge->shift) {
        ARRAY_RESERVE(merge->times, samples.rows);
        for (size_t row = 0; row < samples.rows; row++)
            merge->times.at[row] = shifted(merge, samples.time[row]);
        samples.time = merge->times.at;
    }

    struct merged *merged = &merge->devices.at[samples.device];
    merged->taken = MAX(merged->taken, samples.time[samples.rows - 1]);
    for (; samples.rows > 0 && samples.time[0] <= merged->taken_before; samples.rows--) {
        samples.time++;
        samples.value += samples.width;
    }
    sink_samples(merge->out, &samples);
}

static bool changes_nothing(const struct merge *merge)
{
    for (size_t id = 0; id < merge->ids.count; id++) {
        if (merge->ids.at[id] && merged_id(merge, (int)id) != (int)id)
            return false;
    }
    return merge->shift == 0;
}

static void take_events(struct sink *sink, const struct events *original)
{
    struct merge *merge = (struct merge *)sink;
    struct events events = *original;

    if (!changes_nothing(merge)) {
        ARRAY_RESERVE(merge->events, events.count);
        for (size_t i = 0; i < events.count; i++) {
            struct event *event = &merge->events.at[i];
            *event = events.at[i];
            event->device = merged_id(merge, event->device);
            event->start = shifted(merge, event->start);
            event->end = shifted(merge, event->end);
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

struct sink *merge_next(struct merge *merge)
{
    merge->source++;
    merge->shift = 0;
    FOR_EACH(id, merge->ids)
        *id = 0;
    return &merge->sink;
}

void merge_free(struct merge *merge)
{
    free(merge->devices.at);
    free(merge->ids.at);
    free(merge->times.at);
    free(merge->events.at);
    free(merge);
}
