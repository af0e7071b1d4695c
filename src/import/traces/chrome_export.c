/* The export's entries are in the order that a sink needs, so nothing has to be held. */
#include "import/traces/chrome_export.h"

#include <string.h>

#include "base/text.h"
#include "import/frame_reader.h"
#include "import/json_text.h"
#include "import/traces/chrome_event.h"
#include "import/traces/chrome_keys.h"
#include "import/traces/trace_builder.h"

enum { EXPORTED_DEVICES_MAX = 1 << 18, SAMPLES_PER_FLUSH = 1 << 16 };

struct reader {
    struct json_consumer consumer;
    struct input *input;
    struct batch batch;
    struct frame_reader frames;
    bool has_job;
    int64_t base;   /* the first job's start, from which the entries' times count */
    struct map ids; /* from 0, by the file's */
    struct table table;
    size_t unflushed; /* rows of samples */
    struct loss loss;
    struct error first_loss;
};

bool chrome_export_recognise(struct input *input)
{
    const char *text = buffer_text(&input->bytes) + input->used;
    const char *entries = strstr(text, "\"traceEvents\"");
    const char *fact = entries ? strstr(entries, "\"gpuwhy text\"") : NULL;

    /* The first entry is the job's fact. No brace closes before its text, in any order of keys. */
    return fact && json_text_classify(text) != JSON_START_NONE &&
           !memchr(entries, '}', (size_t)(fact - entries));
}

static int renumber(const struct reader *reader, int64_t id_in_file)
{
    const int64_t *id = id_in_file < 0 ? NULL : map_find(&reader->ids, (uint64_t)id_in_file);
    return id ? (int)*id : -1;
}

static void flush(struct reader *reader)
{
    batch_deliver(&reader->batch);
    sink_flush(reader->batch.sink);
    reader->unflushed = 0;
}

/* These return what is wrong with the entry, or NULL. */

static const char *renumber_fact(struct reader *reader, struct fact *fact)
{
    if (fact->kind == FACT_DEVICE && renumber(reader, fact->device.id) < 0) {
        int64_t id = (int64_t)reader->ids.count;
        if (fact->device.id < 0 || id == EXPORTED_DEVICES_MAX)
            return "its device has no id, or there are too many";
        *map_get_or_add(&reader->ids, (uint64_t)fact->device.id) = id;
    }
    if (fact->kind == FACT_DEVICE) {
        fact->device.id = renumber(reader, fact->device.id);
        fact->device.parent = renumber(reader, fact->device.parent);
    } else if (fact->kind == FACT_NOTE) {
        fact->note.device = renumber(reader, fact->note.device);
    } else if (fact->kind == FACT_PROCESS) {
        fact->process.device = renumber(reader, fact->process.device);
        return fact->process.device < 0 ? "its device is unknown" : NULL;
    }
    return NULL;
}

static const char *take_fact(struct reader *reader, const struct json_record *entry)
{
    char *words = memory_checked(strdup(json_text(entry, KEY_OWN_TEXT)));
    struct fact fact;
    bool parsed = fact_parse(json_text(entry, KEY_ARGS_NAME), words, &fact);

    free(words);
    if (!parsed || (!reader->has_job && fact.kind != FACT_JOB))
        return "its fact cannot be read";
    const char *problem = renumber_fact(reader, &fact);
    if (problem)
        return problem;
    if (fact.kind == FACT_JOB && reader->has_job)
        flush(reader);
    else if (fact.kind == FACT_JOB)
        reader->base = MAX(fact.job.start, 0);
    reader->has_job = true;
    sink_fact(reader->batch.sink, &fact);
    return NULL;
}

/* A row is like "1000 7 - 25": a time, and each metric's value. Moves `*text` past it. */
static bool read_row(const enum metric *metrics, size_t width, char **text, int64_t *time,
                     struct reading *reading)
{
    char *row = strsep(text, ";"), *word = strsep(&row, " ");

    if (!text_to_integer(word, time) || *time <= -TRACE_TIME_MAX || *time >= TRACE_TIME_MAX)
        return false;
    for (size_t i = 0; i < width; i++) {
        int64_t value = UNKNOWN;
        word = strsep(&row, " ");
        if (!word || (!text_equal(word, "-") && !text_to_integer(word, &value)))
            return false;
        if (value != UNKNOWN && metrics[i] != METRIC_NONE)
            reading_set(reading, metrics[i], value);
    }
    return !row;
}

/* The text is the metrics' names, and then the rows, each after a semicolon. */
static const char *read_samples(struct reader *reader, char *text)
{
    enum metric metrics[2 * METRIC_COUNT]; /* a later version may have more */
    char *names[LENGTH(metrics)];
    size_t width = text_split_words(strsep(&text, ";"), names, LENGTH(names));

    for (size_t i = 0; i < width; i++)
        metrics[i] = metric_named(names[i]);
    for (int64_t time, last = 0; text; last = time) {
        struct reading reading = {0};
        if (!read_row(metrics, width, &text, &time, &reading) || (time += reader->base) < last ||
            time >= TIME_MAX)
            return "its samples cannot be read";
        table_add(&reader->table, time, &reading);
    }
    return NULL;
}

static const char *take_samples(struct reader *reader, const struct json_record *entry)
{
    int device = renumber(reader, json_integer(entry, KEY_DEVICE, -1));

    if (device < 0)
        return "its device is unknown";
    char *text = memory_checked(strdup(json_text(entry, KEY_OWN_TEXT)));
    reader->table =
        (struct table){.samples = {.device = device,
                                   .ticks = !text_equal(json_text(entry, KEY_ARGS_NAME), "extra")}};
    const char *problem = read_samples(reader, text);
    sink_samples(reader->batch.sink, &reader->table.samples);
    reader->unflushed += reader->table.samples.rows;
    if (reader->unflushed >= SAMPLES_PER_FLUSH)
        flush(reader);
    table_free(&reader->table);
    free(text);
    return problem;
}

static const char *take_event(struct reader *reader, const struct json_record *entry, int kind,
                              const char *name)
{
    /* A pause is drawn as an instant, and so is a message, within its call. */
    int64_t time, duration = json_integer(entry, KEY_OWN_DURATION, 0),
                  offset = json_integer(entry, KEY_OWN_OFFSET, 0);

    if (!chrome_event_time(entry, KEY_TIME, &time) ||
        (json_has(entry, KEY_DURATION) && !chrome_event_time(entry, KEY_DURATION, &duration)) ||
        MIN(duration, offset) < 0 || MAX(duration, offset) >= TRACE_TIME_MAX)
        return "its time or its duration is missing or impossible";
    time = MIN(MAX(time - offset + reader->base, 0), TIME_MAX - 1);

    struct event event = event_make((enum event_kind)kind, time, time + duration);
    int track = event_is_on_gpu(&event)           ? KEY_STREAM
                : json_has(entry, KEY_OWN_THREAD) ? KEY_OWN_THREAD
                                                  : KEY_TID;
    event.rank = chrome_event_number(entry, KEY_OWN_RANK);
    event.pid = chrome_event_number(entry, KEY_OWN_PID);
    event.track = chrome_event_number(entry, track);
    event.device = renumber(reader, json_integer(entry, KEY_DEVICE, -1));
    chrome_event_read_details(entry, &event);
    int64_t unclipped = json_integer(entry, KEY_OWN_UNCLIPPED, -1);
    if (event.kind == EVENT_RANGE && unclipped >= 0)
        event_set_unclipped(&event, unclipped);
    event.arguments = chrome_event_read_arguments(entry, &reader->batch.arguments);
    event.stack = frame_reader_stack(&reader->frames, event.kind, name,
                                     json_integer(entry, KEY_OWN_STACK, 0), &reader->batch);
    batch_add(&reader->batch, &event, name, NULL);
    return NULL;
}

static const char *take_entry(struct reader *reader, const struct json_record *entry)
{
    const char *name = json_text(entry, KEY_NAME);
    char phase = *json_text(entry, KEY_PHASE);

    if (phase == 'M' && text_equal(name, "gpuwhy_fact"))
        return take_fact(reader, entry);
    if (!reader->has_job)
        return "it comes before the job's fact";
    if (phase == 'M' && text_equal(name, "gpuwhy_samples"))
        return take_samples(reader, entry);
    if (phase == 'M' && text_equal(name, "gpuwhy_frame"))
        return frame_reader_define(&reader->frames, json_text(entry, KEY_OWN_TEXT))
                   ? NULL
                   : "its frame cannot be read";
    if (phase == 'M' && text_equal(name, "range_opens"))
        return take_event(reader, entry, EVENT_RANGE, json_text(entry, KEY_ARGS_NAME));
    if (phase != 'X' && phase != 'i')
        return NULL;
    int kind = chrome_event_kind(json_text(entry, KEY_CATEGORY));
    return take_event(reader, entry, kind < EVENT_KINDS ? kind : EVENT_RANGE, name);
}

static void lose_record(struct json_consumer *consumer, int section, size_t line, const char *cause)
{
    struct reader *reader = (struct reader *)consumer;

    if (section == KEY_EVENTS && reader->loss.events++ == 0)
        error_set(&reader->first_loss, "%s:%zu: an event was left out: %s.", reader->input->path,
                  line, cause);
}

static void take_record(struct json_consumer *consumer, int section,
                        const struct json_record *record)
{
    const char *problem =
        section == KEY_EVENTS ? take_entry((struct reader *)consumer, record) : NULL;

    if (problem)
        lose_record(consumer, section, record->line, problem);
}

bool chrome_export_read(struct input *input, const struct import_options *options,
                        struct sink *sink, struct error *error)
{
    struct reader reader = {
        {chrome_keys, CHROME_KEYS, take_record, lose_record}, input, .batch.sink = sink};

    (void)options;
    json_records_read(input, &reader.consumer);
    if (reader.has_job) {
        flush(&reader);
        if (reader.loss.events > 0)
            sink_note(sink, "bad-event", "%s", reader.first_loss.message);
        sink_loss(sink, reader.loss);
    }
    batch_free(&reader.batch);
    frame_reader_free(&reader.frames);
    map_free(&reader.ids);
    return reader.has_job || FAIL(error, "%s:1: the job's fact cannot be read", input->path);
}
