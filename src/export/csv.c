#include "export/csv.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "export/backlog.h"
#include "export/frame_writer.h"
#include "model/arguments.h"
#include "model/device.h"

/* Readings of one device this close together share a row, under the time of the first. */
#define SAME_ROW (25 * MILLISECOND)

enum { WRITE_AT = 1 << 20, BACKLOG_ROWS_MAX = 1 << 18 };

struct line {
    int64_t time;
    int device;
    bool tick;
    struct metric_set read;
    struct reading reading;
};

struct known_device {
    char label[128];
    size_t line; /* its latest in `lines`, plus one */
};

struct writer {
    struct sink sink;
    struct output *output;
    struct buffer text;
    struct buffer closing; /* what must follow the samples */
    ARRAY(struct known_device) devices;
    struct backlog backlog;
    ARRAY(struct line) lines;
    struct names labels;
    struct frame_writer frames;
    int64_t part;
    const char *padding; /* for the columns of events */
};

static void add_time(struct buffer *out, int64_t time, int decimals)
{
    time_t seconds = time / SECOND;
    struct tm utc;

    if (time == UNKNOWN || !gmtime_r(&seconds, &utc))
        return;
    out->size += strftime(buffer_reserve(out, 32), 32, "%Y-%m-%dT%H:%M:%S", &utc);
    buffer_printf(out, ".%0*dZ", decimals,
                  (int)(time % SECOND / (decimals == 6 ? MICROSECOND : 1)));
}

static const char *label_of(const struct writer *writer, int device)
{
    return (size_t)device < writer->devices.count ? writer->devices.at[device].label : "";
}

/* Among several hosts or ranks, a label that is taken gets the device's id. */
static void label_device(struct writer *writer, const struct device *device)
{
    struct device_label plain = device_label(device);

    ARRAY_EXTEND(writer->devices, device->id);
    struct known_device *known = &writer->devices.at[device->id];
    if (*known->label)
        return;
    TEXT_COPY(known->label, plain.text);
    if (names_find(&writer->labels, plain.text) != NAME_ABSENT)
        TEXT_FORMAT(known->label, "%s#%d", plain.text, device->id);
    names_add(&writer->labels, plain.text);
}

static void flush(struct sink *sink);

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct writer *writer = (struct writer *)sink;
    struct buffer *out = fact->kind == FACT_END ? &writer->closing : &writer->text;
    int64_t time = UNKNOWN;
    int device = -1;

    if (fact->kind == FACT_JOB && fact->job.part != writer->part) {
        flush(sink);
        writer->part = fact->job.part;
    } else if (fact->kind == FACT_DEVICE) {
        device = fact->device.id;
        label_device(writer, &fact->device);
    } else if (fact->kind == FACT_PROCESS) {
        device = fact->process.device;
        time = fact->process.time;
    } else if (fact->kind == FACT_NOTE) {
        device = fact->note.device;
        time = fact->note.time;
    }
    add_time(out, time, 6);
    buffer_printf(out, ",%s,%s,", fact_kind_name(fact->kind), label_of(writer, device));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_add_char(out, ',');
    buffer_add_text(out, writer->padding);
    /* It starts with a key and holds no comma, quote or line break, so it needs no quoting and
     * cannot be taken for a formula. */
    fact_format(fact, out);
    buffer_add_char(out, '\n');
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct backlog *backlog = &((struct writer *)sink)->backlog;

    backlog_add(backlog, samples);
    if (backlog->rows.count > BACKLOG_ROWS_MAX)
        flush(sink);
}

static void place_row(struct writer *writer, const struct backlog_row *row)
{
    struct known_device *device = &writer->devices.at[row->device];
    struct line *line = device->line ? &writer->lines.at[device->line - 1] : NULL;

    if (!line || row->time - line->time > SAME_ROW || metric_set_overlaps(line->read, row->read)) {
        ARRAY_PUSH(writer->lines, (struct line){.time = row->time, .device = row->device});
        device->line = writer->lines.count;
        line = &writer->lines.at[device->line - 1];
    }
    line->tick |= row->tick;
    line->read = metric_set_union(line->read, row->read);
    backlog_apply(&writer->backlog, row, &line->reading);
}

static void add_line(struct writer *writer, const struct line *line)
{
    struct buffer *out = &writer->text;

    if (!line->tick && metric_set_is_empty(line->reading.known))
        return;
    add_time(out, line->time, 6);
    buffer_printf(out, ",%s,%s,", line->tick ? "sample" : "extra", label_of(writer, line->device));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_set_has(line->reading.known, metric))
            units_add_fixed(out, line->reading.value[metric], metric_table[metric].decimals);
        buffer_add_char(out, ',');
    }
    buffer_printf(out, "%s\n", writer->padding);
}

/* A failed write may have left half a line, which the next must not continue. */
static void write_text(struct writer *writer)
{
    bool written = output_write(writer->output, writer->text.data, writer->text.size);

    writer->text.size = 0;
    if (!written)
        buffer_add_char(&writer->text, '\n');
}

static void flush(struct sink *sink)
{
    struct writer *writer = (struct writer *)sink;

    backlog_sort(&writer->backlog);
    FOR_EACH(row, writer->backlog.rows)
        place_row(writer, row);
    FOR_EACH(line, writer->lines) {
        add_line(writer, line);
        writer->devices.at[line->device].line = 0;
    }
    buffer_add(&writer->text, writer->closing.data, writer->closing.size);

    write_text(writer);
    writer->closing.size = writer->lines.count = 0;
    backlog_clear(&writer->backlog);
}

/* Adds one character inside a quoted cell, and returns what follows it. */
static const char *add_character(struct buffer *out, const char *text, const char *reserved)
{
    if (*text == '"')
        buffer_add_char(out, '"');
    return text_add_escaped_character(out, text, reserved);
}

/* A row must stay one line, and a name must not be taken for a formula. */
static void add_name(struct buffer *out, const char *name)
{
    buffer_add_char(out, '"');
    for (const char *at = name; *at;)
        at = add_character(out, at, at == name ? "% =+-@" : at[1] ? "%" : "% ");
    buffer_add_char(out, '"');
}

static void add_escaped(struct buffer *out, const char *text)
{
    while (*text)
        text = add_character(out, text, "%|=");
}

/* As in " |Group size=8|dtype='Float'". A real has a point, or is inf or nan. */
static void add_arguments(struct buffer *out, struct argument_list list)
{
    for (const struct argument *argument = list.at; argument < list.at + list.count; argument++) {
        buffer_add_text(out, argument == list.at ? " |" : "|");
        add_escaped(out, argument->key);
        if (argument->type == ARGUMENT_INTEGER) {
            buffer_printf(out, "=%" PRId64, argument->integer);
        } else if (argument->type == ARGUMENT_REAL) {
            buffer_printf(out, "=%.16e", argument->real);
        } else {
            buffer_add_text(out, "='");
            add_escaped(out, argument->text);
            buffer_add_char(out, '\'');
        }
    }
}

static void define_frame(void *context, const char *definition)
{
    struct writer *writer = context;

    buffer_add_text(&writer->text, ",frame,,");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_add_char(&writer->text, ',');
    buffer_printf(&writer->text, "%s%s\n", writer->padding, definition);
}

static void add_event(struct writer *writer, const struct events *events, const struct event *event,
                      const char *name)
{
    uint64_t stack = frame_writer_number(&writer->frames, events, event);
    const int64_t numbers[] = {event->end - event->start, event->bytes, event->rank, event->pid,
                               event->track};
    struct buffer *out = &writer->text;
    /* An MPI call's last details are in its link. */
    size_t details = event_details(event) == DETAILS_NONE  ? 0
                     : event_details(event) == DETAILS_MPI ? 3
                                                           : LENGTH(event->detail);

    add_time(out, event->start, 9);
    buffer_printf(out, ",%s,%s,",
                  event->flags & EVENT_OPENS ? "opens" : event_kinds[event->kind].name,
                  label_of(writer, event->device));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_add_char(out, ',');
    add_name(out, name);
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        buffer_add_char(out, ',');
        if (numbers[i] >= 0)
            units_add_fixed(out, numbers[i], 0);
    }
    buffer_printf(out, ",%sflags=%d link=%" PRIu32, event->arguments ? "\"" : "", event->flags,
                  event_link(event));
    if (stack)
        buffer_printf(out, " stack=%" PRIu64, stack);
    while (details > 0 && event->detail[details - 1] < 0)
        details--;
    for (size_t i = 0; i < details; i++)
        buffer_printf(out, "%s%d", i ? "/" : " details=", event->detail[i]);
    if (event->arguments) {
        add_arguments(out, arguments_get(events->arguments, event->arguments));
        buffer_add_char(out, '"');
    }
    buffer_add_char(out, '\n');
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct writer *writer = (struct writer *)sink;
    char **readable = (char **)memory_new(events->name_count * sizeof *readable);

    frame_writer_begin_batch(&writer->frames);
    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (!readable[event->name])
            readable[event->name] = symbol_readable(events->names[event->name]);
        add_event(writer, events, event, readable[event->name]);
        if (writer->text.size > WRITE_AT)
            write_text(writer);
    }
    for (size_t i = 0; i < events->name_count; i++)
        free(readable[i]);
    free((void *)readable);
}

struct sink *csv_writer_new(struct output *output, bool with_events)
{
    struct writer *writer = memory_new(sizeof *writer);

    writer->sink = (struct sink){take_fact, take_samples, with_events ? take_events : NULL, flush};
    writer->frames = (struct frame_writer){define_frame, .context = writer};
    writer->padding = with_events ? ",,,,,," : "";
    writer->output = output;
    buffer_add_text(&writer->text, "time,record,device,");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_printf(&writer->text, "%s,", metric_table[metric].name);
    buffer_printf(&writer->text, "%sdetails\n",
                  with_events ? "name,duration_ns,bytes,rank,pid,track," : "");
    return &writer->sink;
}

void csv_writer_close(struct sink *sink)
{
    struct writer *writer = (struct writer *)sink;

    flush(sink);
    buffer_free(&writer->text);
    buffer_free(&writer->closing);
    backlog_free(&writer->backlog);
    free(writer->devices.at);
    free(writer->lines.at);
    names_free(&writer->labels);
    frame_writer_free(&writer->frames);
    free(writer);
}
