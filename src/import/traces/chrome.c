/* What the events need may stand after them in the file, so it is skimmed once before it is read.
 */
#include "import/traces/chrome.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "import/traces/chrome_events.h"
#include "import/traces/json_stream.h"
#include "import/traces/trace_span.h"

/* A time after this (the year 2001) is taken to be a date. */
#define EARLIEST_DATE (1000000000 * SECOND)

enum { PROBLEMS_QUOTED = 3 };

enum key { TIME, PID, LAUNCH, OLD_LAUNCH, BASE, GPUS, RANKS, AMD, OURS, EVENTS, KEYS };

static const char *const keys[KEYS] = {
    "\"ts\"",
    "\"pid\"",
    "\"cuda_runtime\"",
    "\"Runtime\"",
    "\"baseTimeNanoseconds\"",
    "\"deviceProperties\"",
    "\"distributedInfo\"",
    "\"roctracer_version\"",
    "\"gpuwhyVersion\"",
    "\"traceEvents\"",
};

struct survey {
    struct job job;
    struct trace_span span; /* of the times that are not 0, which metadata has */
    bool after_launch;
    bool has_events, has_times;
    bool ours; /* its base is the job's start */
};

bool chrome_recognise(struct input *input)
{
    const char *at = buffer_text(&input->bytes) + input->used;

    at += strspn(at, " \t\r\n");
    if (*at != '[' && *at != '{')
        return false;
    return at[1 + strspn(at + 1, " \t\r\n")] == (*at == '[' ? '{' : '"');
}

static void take_ranks(json_object *info, struct job *job)
{
    int64_t rank = json_number_at(info, "rank", -1), ranks = json_number_at(info, "world_size", -1);

    if (rank < 0 || rank >= ranks || ranks > INT32_MAX || ranks == 1)
        return;
    job->rank = (int)rank;
    job->ranks = (int)ranks;
    TEXT_FORMAT(job->id, "pytorch-%d-ranks", job->ranks);
}

static void take_key(struct json_stream *stream, enum key key, struct survey *survey,
                     struct chrome_events *events)
{
    bool wanted = key == TIME || key == BASE || key == GPUS || key == RANKS ||
                  (key == PID && survey->after_launch && events->pid < 0);
    json_object *value = wanted ? json_stream_value(stream) : NULL;
    int64_t time;

    survey->after_launch |= key == LAUNCH || key == OLD_LAUNCH;
    survey->has_events |= key == EVENTS;
    survey->has_times |= key == TIME;
    survey->ours |= key == OURS;
    if (key == AMD ||
        (key == GPUS && value && strstr(json_object_to_json_string(value), "\"warpSize\": 64")))
        events->vendor = VENDOR_AMD;
    if (key == TIME && json_microseconds(value, &time) && time != 0) {
        trace_span_add(&survey->span, time);
    } else if (key == PID && value) {
        events->pid = json_object_get_int(value);
    } else if (key == BASE) {
        events->base = MIN(MAX(json_object_get_int64(value), 0), TIME_MAX / 2);
    } else if (key == RANKS) {
        take_ranks(value, &survey->job);
    } else if (key == GPUS && !events->gpus) {
        events->gpus = json_object_get(value);
        TEXT_COPY(survey->job.format, "PyTorch trace");
    }
    json_object_put(value);
}

static struct survey skim(struct input *input, struct chrome_events *events)
{
    struct json_stream stream = json_stream_new(input);
    struct survey survey = {fact_new(FACT_JOB).job, .has_events = json_stream_peek(&stream) == '['};

    TEXT_COPY(survey.job.id, text_basename(input->path));
    TEXT_COPY(survey.job.format, "Chrome trace");
    for (int key; (key = json_stream_find(&stream, keys, KEYS)) >= 0;)
        take_key(&stream, (enum key)key, &survey, events);
    json_stream_free(&stream);

    if (survey.ours)
        TEXT_COPY(survey.job.format, "Exported trace");
    struct time_cluster times = trace_span_finish(&survey.span);
    if (survey.ours || (!events->base && times.first > 0 && times.first < MINUTE))
        times.first = 0;
    events->base = MAX(events->base, -times.first);
    survey.job.start = MIN(events->base + times.first, TIME_MAX - 1);
    /* An export may hold several attempts of a job, days apart. */
    survey.job.last_event = survey.ours ? 0 : MIN(events->base + times.last, TIME_MAX - 1);
    survey.job.clock = survey.job.start >= EARLIEST_DATE ? JOB_CLOCK_WALL : JOB_CLOCK_RELATIVE;
    return survey;
}

/* Returns false if the list is not seen to end. */
static bool read_list(struct json_stream *stream, struct chrome_events *events, int64_t *lost)
{
    struct input *input = stream->input;
    bool adrift = false; /* what follows a broken event may be the rest of it */

    for (int next; !input->failed && (next = json_stream_peek(stream)) >= 0;) {
        size_t line = input->line;
        if (next == ']' && !adrift)
            return true;
        if (next == ',') {
            json_stream_skip(stream);
            continue;
        }
        json_object *entry = next == '{' ? json_stream_value(stream) : NULL;
        const char *fault = entry         ? chrome_events_take(events, entry)
                            : next == '{' ? stream->fault
                                          : "it is not an object";
        if (fault && (entry || !adrift || next == '{') && ++*lost <= PROBLEMS_QUOTED)
            sink_note(events->batch.sink, "bad-event", "%s:%zu: an event was left out: %s.",
                      input->path, line, fault);
        adrift = !entry || (adrift && !*json_text_at(entry, "ph"));
        json_object_put(entry);
        if (!entry && !json_stream_recover(stream))
            return stream->closed;
    }
    return false;
}

static void read_events(struct input *input, struct chrome_events *events)
{
    struct json_stream stream = json_stream_new(input);
    struct sink *sink = events->batch.sink;
    struct fact end = fact_new(FACT_END);
    bool bare = json_stream_peek(&stream) == '[';
    int64_t lost = 0;

    while (json_stream_peek(&stream) != '[' && json_stream_find(&stream, &keys[EVENTS], 1) >= 0)
        continue;
    if (json_stream_peek(&stream) == '[')
        json_stream_skip(&stream);
    /* The format lets a bare list go without its closing bracket. */
    bool complete = read_list(&stream, events, &lost) || (bare && lost == 0);
    json_stream_free(&stream);
    sink_loss(sink, (struct loss){.events = lost});
    if (complete && !input->truncated)
        sink_fact(sink, &end);
}

static bool import(struct input *input, const struct import_options *options,
                   struct chrome_events *events, struct error *error)
{
    if (!input_make_seekable(input, false))
        return false;
    input_as_text(input);
    struct survey survey = skim(input, events);
    input->foreign = survey.has_events && survey.has_times ? NULL : "";
    if (input->foreign)
        return FAIL(error, "%s: this JSON file has no trace events", input->path);
    sink_job(events->batch.sink, &survey.job);
    if (!options->start_only && input_rewind(input) && input_as_text(input))
        read_events(input, events);
    return true;
}

bool chrome_read(struct input *input, const struct import_options *options, struct sink *sink,
                 struct error *error)
{
    struct chrome_events events = {.batch.sink = sink, .pid = -1, .vendor = VENDOR_NVIDIA};
    bool imported = import(input, options, &events, error);

    chrome_events_finish(&events);
    return input->failed ? FAIL(error, "%s", input->error.message) : imported;
}
