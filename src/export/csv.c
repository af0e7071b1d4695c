#include "export/csv.h"

#include "base/clock.h"
#include "base/units.h"
#include "export/backlog.h"
#include "model/device.h"

/* Readings of one device this close together share a row, under the time of the first. */
#define SAME_ROW (25 * MILLISECOND)

struct line {
    int64_t time;
    int device;
    bool tick;
    uint64_t read;
    struct reading reading;
};

struct known_device {
    struct device_label label;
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
};

static void add_time(struct buffer *out, int64_t time)
{
    time_t seconds = time / SECOND;
    struct tm utc;

    if (time == UNKNOWN || !gmtime_r(&seconds, &utc))
        return;
    out->size += strftime(buffer_reserve(out, 32), 32, "%Y-%m-%dT%H:%M:%S", &utc);
    buffer_printf(out, ".%06dZ", (int)(time % SECOND / MICROSECOND));
}

static const char *label_of(const struct writer *writer, int device)
{
    return (size_t)device < writer->devices.count ? writer->devices.at[device].label.text : "";
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct writer *writer = (struct writer *)sink;
    struct buffer *out = fact->kind == FACT_END ? &writer->closing : &writer->text;
    int64_t time = UNKNOWN;
    int device = -1;

    if (fact->kind == FACT_DEVICE) {
        device = fact->device.id;
        ARRAY_REACH(writer->devices, device);
        writer->devices.at[device].label = device_label(&fact->device);
    } else if (fact->kind == FACT_PROCESS) {
        device = fact->process.device;
        time = fact->process.time;
    } else if (fact->kind == FACT_NOTE) {
        device = fact->note.device;
        time = fact->note.time;
    }
    add_time(out, time);
    buffer_printf(out, ",%s,%s,", fact_kind_name(fact->kind), label_of(writer, device));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_add_char(out, ',');
    /* It starts with a key and holds no comma, quote or line break, so it needs no quoting and
     * cannot be taken for a formula. */
    fact_format(fact, out);
    buffer_add_char(out, '\n');
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    backlog_add(&((struct writer *)sink)->backlog, samples);
}

static void place_row(struct writer *writer, const struct backlog_row *row)
{
    struct known_device *device = &writer->devices.at[row->device];
    struct line *line = device->line ? &writer->lines.at[device->line - 1] : NULL;

    if (!line || row->time - line->time > SAME_ROW || line->read & row->read) {
        ARRAY_PUSH(writer->lines, (struct line){.time = row->time, .device = row->device});
        device->line = writer->lines.count;
        line = &writer->lines.at[device->line - 1];
    }
    line->tick |= row->tick;
    line->read |= row->read;
    backlog_apply(&writer->backlog, row, &line->reading);
}

static void add_line(struct writer *writer, const struct line *line)
{
    struct buffer *out = &writer->text;

    if (!line->tick && !line->reading.known)
        return;
    add_time(out, line->time);
    buffer_printf(out, ",%s,%s,", line->tick ? "sample" : "extra", label_of(writer, line->device));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (line->reading.known & metric_bit(metric))
            units_add_fixed(out, line->reading.value[metric], metric_table[metric].decimals);
        buffer_add_char(out, ',');
    }
    buffer_add_char(out, '\n');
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

    /* A failed write may have left half a line, which the next must not continue. */
    bool written = output_write(writer->output, writer->text.data, writer->text.size);
    writer->text.size = writer->closing.size = writer->lines.count = 0;
    if (!written)
        buffer_add_char(&writer->text, '\n');
    backlog_clear(&writer->backlog);
}

struct sink *csv_writer_new(struct output *output)
{
    struct writer *writer = memory_new(sizeof *writer);

    writer->sink = (struct sink){take_fact, take_samples, NULL, flush};
    writer->output = output;
    buffer_add_text(&writer->text, "time,record,device,");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_printf(&writer->text, "%s,", metric_table[metric].name);
    buffer_add_text(&writer->text, "details\n");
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
    free(writer);
}
