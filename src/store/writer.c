#include "store/writer.h"

#include <zstd.h>

#include "base/clock.h"
#include "store/column.h"
#include "store/event_block.h"
#include "store/frame.h"

enum {
    COMPRESSION_LEVEL = 1,
    BLOCK_TARGET_SIZE = 4 << 20,
    REPEAT_AT_MOST_EVERY = 64, /* flushes */
};

struct writer {
    struct sink sink;
    struct output *output;
    struct block_observer *observer;
    ZSTD_CCtx *zstd;
    uint32_t sequence;
    bool header_written;

    /* The definitions are written whole when they change, and repeated at growing intervals, so
     * that no block's loss makes the others unreadable. */
    struct fact job;
    bool has_job;
    ARRAY(struct device) devices;
    struct map device_places; /* from an id to its place in `devices`, plus one */
    bool definitions_changed;
    unsigned repeat_every;
    unsigned flushes_since_definitions;

    struct buffer facts;
    struct buffer tables;
    size_t rows;
    int64_t base; /* the times in `tables` count from here */
    int64_t first;
    int64_t last;
    struct buffer blocks;
    ARRAY(int64_t) times;
    struct event_coder coder;
    struct buffer events;
};

static void add_block(struct writer *writer, enum block_kind kind, struct buffer *payload,
                      int64_t first, int64_t last)
{
    if (payload->size == 0)
        return;
    size_t room = ZSTD_compressBound(payload->size);
    uint8_t *at = (uint8_t *)buffer_reserve(&writer->blocks, FRAME_LABEL_SIZE + room);
    size_t size =
        ZSTD_compress2(writer->zstd, at + FRAME_LABEL_SIZE, room, payload->data, payload->size);
    struct block_label label = {kind, writer->sequence++, (uint32_t)size, first, last};

    payload->size = 0;
    if (ZSTD_isError(size))
        return; /* The hole in the sequence tells the reader. */
    frame_put_label(at, &label);
    writer->blocks.size += FRAME_LABEL_SIZE + size;
}

static void add_line(struct buffer *out, const struct fact *fact)
{
    buffer_printf(out, "%s ", fact_kind_name(fact->kind));
    fact_format(fact, out);
    buffer_add_char(out, '\n');
}

static void add_definitions(struct writer *writer)
{
    struct buffer text = {0};

    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        buffer_printf(&text, "metric %d %s %d\n", metric, metric_table[metric].name,
                      metric_table[metric].decimals);
    add_line(&text, &writer->job);
    FOR_EACH(device, writer->devices)
        add_line(&text, &(struct fact){.kind = FACT_DEVICE, .device = *device});
    add_block(writer, BLOCK_DEFINITIONS, &text, 0, TIME_MAX);
    buffer_free(&text);
    writer->flushes_since_definitions = 0;
}

static void write_blocks(struct writer *writer)
{
    /* A write that failed is not tried again, but later ones are: the disk may have room by then.
     * Nothing goes before the header, though. */
    if (!writer->header_written) {
        uint8_t header[FRAME_HEADER_SIZE];
        frame_put_header(header);
        writer->header_written = output_write(writer->output, header, sizeof header);
    }
    if (!writer->header_written ||
        !output_write(writer->output, writer->blocks.data, writer->blocks.size))
        writer->definitions_changed = true;
}

static void flush(struct sink *sink)
{
    struct writer *writer = (struct writer *)sink;
    bool changed = writer->definitions_changed;

    if (changed) {
        add_definitions(writer);
        writer->definitions_changed = false;
        writer->repeat_every = 1;
    }
    add_block(writer, BLOCK_SAMPLES, &writer->tables, writer->first, writer->last);
    if (changed || ++writer->flushes_since_definitions >= writer->repeat_every) {
        add_definitions(writer);
        writer->repeat_every = MIN(2 * writer->repeat_every, REPEAT_AT_MOST_EVERY);
    }
    add_block(writer, BLOCK_FACTS, &writer->facts, 0, TIME_MAX);
    if (writer->output)
        write_blocks(writer);
    if (writer->observer)
        writer->observer->take(writer->observer, writer->blocks.data, writer->blocks.size);
    writer->blocks.size = 0;
}

static void define_device(struct writer *writer, const struct device *device)
{
    int64_t *place = map_get_or_add(&writer->device_places, (uint32_t)device->id);

    if (*place == 0)
        *place = (int64_t)writer->devices.count + 1;
    ARRAY_EXTEND(writer->devices, *place - 1);
    writer->devices.at[*place - 1] = *device;
}

/* A part is a whole recording, as if the files had been joined with cat. */
static void begin_part(struct writer *writer)
{
    flush(&writer->sink);
    writer->sequence = 0;
    writer->header_written = false;
    writer->devices.count = 0;
    map_clear(&writer->device_places);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct writer *writer = (struct writer *)sink;

    if (fact->kind == FACT_JOB && writer->has_job && fact->job.part != writer->job.job.part)
        begin_part(writer);
    writer->has_job |= fact->kind == FACT_JOB;
    if (fact->kind == FACT_JOB)
        writer->job = *fact;
    else if (fact->kind == FACT_DEVICE)
        define_device(writer, &fact->device);
    else
        add_line(&writer->facts, fact);
    writer->definitions_changed |= fact->kind == FACT_JOB || fact->kind == FACT_DEVICE;
}

static void add_table(struct writer *writer, const struct samples *samples, size_t from,
                      size_t rows)
{
    struct buffer *out = &writer->tables;
    const int64_t *time = samples->time + from;

    if (out->size == 0) {
        writer->rows = 0;
        writer->base = writer->first = writer->last = time[0];
        number_add(out, (uint64_t)writer->base);
    }
    writer->rows += rows;
    writer->first = MIN(writer->first, time[0]);
    writer->last = MAX(writer->last, time[rows - 1]);
    ARRAY_RESERVE(writer->times, rows);
    for (size_t row = 0; row < rows; row++)
        writer->times.at[row] = time[row] - writer->base;

    number_add(out, (uint64_t)samples->device);
    number_add(out, samples->ticks);
    number_add(out, rows);
    number_add(out, samples->width);
    for (size_t column = 0; column < samples->width; column++)
        number_add(out, samples->metric[column]);
    column_encode(out, writer->times.at, rows, 1);
    for (size_t column = 0; column < samples->width; column++)
        column_encode(out, samples->value + from * samples->width + column, rows, samples->width);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct writer *writer = (struct writer *)sink;

    for (size_t from = 0; from < samples->rows; from += TABLE_MAX_ROWS) {
        add_table(writer, samples, from, MIN(samples->rows - from, TABLE_MAX_ROWS));
        if (writer->tables.size > BLOCK_TARGET_SIZE || writer->rows > BLOCK_MAX_ROWS / 2)
            flush(sink);
    }
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct writer *writer = (struct writer *)sink;
    int64_t first, last;

    if (writer->definitions_changed || writer->facts.size ||
        writer->blocks.size > BLOCK_TARGET_SIZE)
        flush(sink);
    event_block_encode(&writer->coder, events, &writer->events, &first, &last);
    add_block(writer, BLOCK_EVENTS, &writer->events, first, last);
}

struct sink *store_writer_new(struct output *output)
{
    struct writer *writer = memory_new(sizeof *writer);

    writer->sink = (struct sink){take_fact, take_samples, take_events, flush};
    writer->output = output;
    writer->job = fact_new(FACT_JOB);
    writer->definitions_changed = true;
    writer->zstd = memory_checked(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
    return &writer->sink;
}

void store_writer_observe(struct sink *writer, struct block_observer *observer)
{
    ((struct writer *)writer)->observer = observer;
}

void store_writer_close(struct sink *sink)
{
    struct writer *writer = (struct writer *)sink;

    if (writer->definitions_changed || writer->tables.size || writer->facts.size ||
        writer->blocks.size)
        flush(sink);
    ZSTD_freeCCtx(writer->zstd);
    free(writer->devices.at);
    map_free(&writer->device_places);
    free(writer->times.at);
    buffer_free(&writer->facts);
    buffer_free(&writer->tables);
    buffer_free(&writer->blocks);
    buffer_free(&writer->events);
    event_coder_free(&writer->coder);
    free(writer);
}
