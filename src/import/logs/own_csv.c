#include "import/logs/own_csv.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "import/frame_reader.h"
#include "import/logs/cells.h"
#include "import/logs/line.h"
#include "import/logs/log_notes.h"
#include "import/logs/lookahead.h"
#include "model/batch.h"

enum { ROWS_PER_FLUSH = 4096, CSV_DEVICES_MAX = 16384 };
enum { HEADER_WITHIN = 4096 }; /* bytes; someone may have put a title above it */

/* The columns that are not metrics. Every file has the first three. */
enum column { TIME, RECORD, DEVICE, DETAILS, NAME, DURATION, BYTES, RANK, PID, TRACK, COLUMNS };

static const char *const column_names[COLUMNS] = {
    "time", "record", "device", "details", "name", "duration_ns", "bytes", "rank", "pid", "track"};

struct csv_device {
    int64_t last;
    struct table table;
};

struct reader {
    struct input *input;
    struct sink *sink;
    struct cells cells;
    struct notation notation;
    size_t places[COLUMNS];     /* past the last for a column that the file lacks */
    ARRAY(enum metric) metrics; /* of each of the file's columns */
    ARRAY(struct csv_device) devices;
    struct names labels; /* numbered as the devices are */
    struct map ids;      /* by the ids that the file gives them */
    struct batch batch;
    struct frame_reader frames;
    bool has_job;
    int64_t start, latest; /* the job's, if it has a date, and the last sample's; or UNKNOWN */
    size_t rows, gpu_rows;
    struct log_notes notes;
    char problem[128];       /* of the current row */
    struct error first_loss; /* of a GPU's sample if there is one, or else of any row */
    bool lost_gpu_row;
};

static size_t find_column(const struct cells *header, const char *name)
{
    size_t column = 0;

    while (column < header->list.count && strcasecmp(header->list.at[column], name) != 0)
        column++;
    return column;
}

/* Whether the line names the columns that every file has, and `wanted` too. */
static bool is_header(const char *line, enum column wanted)
{
    struct cells cells = {0};
    bool ours = strcasestr(line, column_names[RECORD]);

    if (ours)
        cells_split(&cells, line, cells_delimiter(line));
    for (size_t i = 0; i <= DEVICE; i++)
        ours &= find_column(&cells, column_names[i]) < cells.list.count;
    ours &= find_column(&cells, column_names[wanted]) < cells.list.count;
    cells_free(&cells);
    return ours;
}

static bool has_header(struct input *input, enum column wanted)
{
    char *start = memory_checked(strndup(buffer_text(&input->bytes) + input->used, HEADER_WITHIN));
    bool ours = false;

    for (char *rest = start, *line; !ours && (line = strsep(&rest, "\r\n"));)
        ours = is_header(line, wanted);
    free(start);
    return ours;
}

bool own_csv_recognise(struct input *input)
{
    return has_header(input, TIME);
}

bool own_csv_recognise_events(struct input *input)
{
    return has_header(input, DURATION);
}

static void deliver(struct reader *reader, struct csv_device *known)
{
    sink_samples(reader->sink, &known->table.samples);
    table_clear(&known->table);
}

static void flush(struct reader *reader)
{
    FOR_EACH(known, reader->devices)
        deliver(reader, known);
    batch_deliver(&reader->batch);
    sink_flush(reader->sink);
}

static void ensure_job(struct reader *reader)
{
    struct job job = fact_new(FACT_JOB).job;

    TEXT_COPY(job.format, "gpuwhy CSV");
    TEXT_COPY(job.id, text_basename(reader->input->path));
    if (!reader->has_job)
        sink_job(reader->sink, &job);
    reader->has_job = true;
}

/* Adds the device if `add`. NULL if it is not there. One too many fails the input. */
static struct csv_device *find_device(struct reader *reader, const char *label, bool add)
{
    uint32_t id = names_find(&reader->labels, label);
    struct input *input = reader->input;

    if (id != NAME_ABSENT)
        return &reader->devices.at[id];
    if (!add || !*label)
        return NULL;
    if (reader->devices.count == CSV_DEVICES_MAX) {
        input->failed = true;
        error_set(&input->error, "%s:%zu: the file names more than %d devices", input->path,
                  input->line, CSV_DEVICES_MAX);
        return NULL;
    }
    id = names_add(&reader->labels, label);
    ARRAY_PUSH(reader->devices, (struct csv_device){.table.samples.device = (int)id});
    return &reader->devices.at[id];
}

/* Someone may have kept only the rows of samples. */
static struct csv_device *assume_device(struct reader *reader, const char *label)
{
    const char *number = text_after(label, "gpu");
    struct csv_device *known = find_device(reader, label, true);
    struct device device = device_new(number ? DEVICE_GPU : DEVICE_OTHER, VENDOR_NONE,
                                      number ? (int)(strtol(number, NULL, 10) & 0xffff) : -1);
    if (known) {
        device.id = known->table.samples.device;
        sink_device(reader->sink, &device);
    }
    return known;
}

static int renumber(const struct reader *reader, int id_in_file)
{
    const int64_t *id = id_in_file < 0 ? NULL : map_find(&reader->ids, (uint32_t)id_in_file);
    return id ? (int)*id : -1;
}

static const char *no_number(struct reader *reader, const char *cell, const char *column)
{
    TEXT_FORMAT(reader->problem, "'%.40s' is no value for %s", cell, column);
    return reader->problem;
}

static int64_t expected_time(const struct reader *reader)
{
    return reader->latest != UNKNOWN ? reader->latest : reader->start;
}

/* A spreadsheet may have dropped the Z, but the times are still UTC. */
static bool read_time(const struct reader *reader, const char *cell, int64_t *time)
{
    int64_t near = expected_time(reader);
    struct timestamp timestamp;

    if (timestamp_parse(cell, &timestamp) != TIMESTAMP_BOTH)
        return false;
    bool day_first = near >= 0 && llabs(timestamp.day_first - near) < llabs(timestamp.time - near);
    *time = day_first ? timestamp.day_first : timestamp.time;
    return *time >= 0;
}

static bool is_wild(const struct reader *reader, int64_t time)
{
    return reader->start >= 0 && llabs(time - reader->start) >= FAR_APART &&
           llabs(time - expected_time(reader)) >= FAR_APART;
}

/* These three return what is wrong with the row, or NULL. */

static const char *take_fact(struct reader *reader, char *const *cells)
{
    struct fact fact;

    if (!cells[DETAILS] || !fact_parse(cells[RECORD], cells[DETAILS], &fact))
        return "its record or its details cannot be read";
    if (fact.kind == FACT_JOB && reader->has_job)
        flush(reader);
    if (fact.kind == FACT_JOB)
        reader->start = fact.job.clock == JOB_CLOCK_WALL ? fact.job.start : UNKNOWN;
    reader->has_job |= fact.kind == FACT_JOB;
    ensure_job(reader);

    struct csv_device *known = find_device(reader, cells[DEVICE], fact.kind == FACT_DEVICE);
    int id = known ? known->table.samples.device : -1;
    if (!known && (fact.kind == FACT_DEVICE || fact.kind == FACT_PROCESS))
        return "its device is unknown";
    if (fact.kind == FACT_DEVICE) {
        *map_get_or_add(&reader->ids, (uint32_t)fact.device.id) = id;
        fact.device.id = id;
        fact.device.parent = renumber(reader, fact.device.parent);
    } else if (fact.kind == FACT_PROCESS) {
        fact.process.device = id;
    } else if (fact.kind == FACT_NOTE) {
        fact.note.device = id;
    }
    sink_fact(reader->sink, &fact);
    return NULL;
}

static const char *take_sample(struct reader *reader, char *const *cells, bool tick)
{
    struct reading reading = {0};
    int64_t time;

    if (!read_time(reader, cells[TIME], &time))
        return "its time cannot be read";
    if (is_wild(reader, time))
        return "its time is far from the job's";
    for (size_t i = 0; i < reader->metrics.count; i++) {
        enum metric metric = reader->metrics.at[i];
        const char *cell = reader->cells.list.at[i];
        if (metric != METRIC_NONE && *cell &&
            !cell_read(cell, metric, NULL, &reader->notation, &reading))
            return no_number(reader, cell, metric_table[metric].name);
    }

    ensure_job(reader);
    struct csv_device *known = find_device(reader, cells[DEVICE], false);
    if (!known && !(known = assume_device(reader, cells[DEVICE])))
        return "its device is unknown";
    /* A slow reading may be written a flush later than the ticks around it. */
    if (known->table.samples.ticks != tick || time < known->last)
        deliver(reader, known);
    known->table.samples.ticks = tick;
    known->last = reader->latest = time;
    table_add(&known->table, time, &reading);
    if (++reader->rows % ROWS_PER_FLUSH == 0)
        flush(reader);
    return NULL;
}

static enum event_kind kind_of(const char *record)
{
    return text_equal(record, "opens") ? EVENT_RANGE : event_kind_named(record);
}

/* Reads "KEY=VALUE|KEY=VALUE...", in place. A text is in single quotes. */
static uint32_t read_arguments(char *text, struct argument_table *table)
{
    struct argument arguments[ARGUMENTS_MAX];
    size_t count = 0;

    for (char *value; count < ARGUMENTS_MAX && (value = strsep(&text, "|"));) {
        struct argument *argument = &arguments[count];
        argument->key = text_unescape(strsep(&value, "="));
        if (!value)
            continue;
        size_t length = strlen(value);
        if (length >= 2 && value[0] == '\'') {
            value[length - 1] = '\0';
            argument->type = ARGUMENT_TEXT;
            argument->text = text_unescape(value + 1);
        } else if (text_to_integer(value, &argument->integer)) {
            argument->type = ARGUMENT_INTEGER;
        } else {
            argument->type = ARGUMENT_REAL;
            argument->real = strtod(value, NULL);
        }
        count++;
    }
    return arguments_add(table, (struct argument_list){count, arguments});
}

static long number_after(const char *details, const char *key, char **end)
{
    const char *at = strstr(details, key);
    return at ? strtol(at + strlen(key), end, 10) : 0;
}

static const char *take_event(struct reader *reader, char *const *cells)
{
    const struct csv_device *gpu = find_device(reader, cells[DEVICE], false);
    int64_t numbers[COLUMNS], time;
    char *at = NULL;

    if (!cells[DETAILS] || !cells[NAME] || !cells[DURATION])
        return "the file lacks an event's name, duration_ns or details";
    if (!read_time(reader, cells[TIME], &time))
        return "its time cannot be read";
    for (enum column i = DURATION; i < COLUMNS; i++) {
        numbers[i] = -1;
        if (cells[i] && (*cells[i] || i == DURATION) &&
            (!cell_read_integer(cells[i], &reader->notation, &numbers[i]) || numbers[i] < 0 ||
             numbers[i] >= (i < RANK ? TIME_MAX : INT32_MAX)))
            return no_number(reader, cells[i], column_names[i]);
    }
    struct event event = event_make(kind_of(cells[RECORD]), time, time + numbers[DURATION]);
    char *arguments = cells[DETAILS];
    strsep(&arguments, "|");
    event.bytes = numbers[BYTES];
    event.rank = (int32_t)numbers[RANK];
    event.pid = (int32_t)numbers[PID];
    event.track = (int32_t)numbers[TRACK];
    event.device = gpu ? gpu->table.samples.device : -1;
    event.flags = (uint16_t)number_after(cells[DETAILS], "flags=", NULL);
    long detail = number_after(cells[DETAILS], "details=", &at);
    for (size_t i = 0; at && i < LENGTH(event.detail); i++) {
        event.detail[i] = (int32_t)detail;
        at = *at == '/' ? at + 1 : NULL;
        detail = at ? strtol(at, &at, 10) : -1;
    }
    event_set_link(&event, (uint32_t)number_after(cells[DETAILS], "link=", NULL));
    ensure_job(reader);
    const char *name = text_unescape(cells[NAME]);
    event.arguments = read_arguments(arguments, &reader->batch.arguments);
    event.stack = frame_reader_stack(&reader->frames, event.kind, name,
                                     number_after(cells[DETAILS], "stack=", NULL), &reader->batch);
    batch_add(&reader->batch, &event, name, NULL);
    reader->rows++;
    return NULL;
}

/* As we write it: "Power W" is power_w. */
static char *normalise(char *word)
{
    for (char *at = word; *at; at++)
        *at = (char)(*at == ' ' ? '_' : tolower((unsigned char)*at));
    return word;
}

static void take_header(struct reader *reader, const char *line)
{
    struct cells *header = &reader->cells;

    reader->notation = (struct notation){
        .input = reader->input, .row = header, .delimiter = cells_delimiter(line)};
    cells_split(header, line, reader->notation.delimiter);
    reader->metrics.count = 0;
    FOR_EACH(name, header->list)
        ARRAY_PUSH(reader->metrics, metric_named(normalise(*name)));
    for (enum column i = 0; i < COLUMNS; i++)
        reader->places[i] = find_column(header, column_names[i]);
}

/* Excel leaves out the empty cells at the end of some rows, and ends its lines with CRLF. In a file
 * as we wrote it, a short row is one whose writing failed. */
static bool fit_to_header(struct reader *reader)
{
    struct cells *row = &reader->cells;
    size_t width = reader->metrics.count;
    static char empty[] = "";

    while (row->list.count > width && !*row->list.at[row->list.count - 1])
        row->list.count--;
    while (row->list.count < width && reader->input->after_return)
        ARRAY_PUSH(row->list, empty);
    return row->list.count == width;
}

static void lose_row(struct reader *reader, const char *problem, bool of_gpu)
{
    struct input *input = reader->input;

    log_notes_add(&reader->notes, input->line, "bad-line", "the row was left out: %s.", problem);
    reader->notes.lost++;
    /* A recording that was killed may end in half a row. */
    if (input->unterminated || reader->lost_gpu_row || (*reader->first_loss.message && !of_gpu))
        return;
    reader->lost_gpu_row = of_gpu;
    error_set(&reader->first_loss, "%s:%zu: the row was left out: %s.", input->path, input->line,
              problem);
}

static void take_line(struct reader *reader, const char *line)
{
    char *cells[COLUMNS];
    const char *problem;

    cells_split(&reader->cells, line, reader->notation.delimiter);
    if (!fit_to_header(reader)) {
        lose_row(reader, "it has too few or too many values",
                 strstr(line, "sample") && strstr(line, "gpu"));
        return;
    }
    for (enum column i = 0; i < COLUMNS; i++) {
        size_t place = reader->places[i];
        cells[i] = place < reader->cells.list.count ? reader->cells.list.at[place] : NULL;
    }
    bool tick = text_equal(normalise(cells[RECORD]), "sample");
    bool of_gpu = tick && strstr(cells[DEVICE], "gpu");
    if (tick || text_equal(cells[RECORD], "extra"))
        problem = take_sample(reader, cells, tick);
    else if (kind_of(cells[RECORD]) != EVENT_KINDS)
        problem = take_event(reader, cells);
    else if (text_equal(cells[RECORD], "frame"))
        problem = cells[DETAILS] && frame_reader_define(&reader->frames, cells[DETAILS])
                      ? NULL
                      : "its frame cannot be read";
    else
        problem = take_fact(reader, cells);

    reader->gpu_rows += of_gpu && !problem;
    if (problem)
        lose_row(reader, problem, of_gpu);
    if (*reader->notation.doubt)
        log_notes_add_once(&reader->notes, reader->input->line, "ambiguous-number", "%s",
                           reader->notation.doubt);
    *reader->notation.doubt = '\0';
}

static bool check(const struct reader *reader, struct error *error)
{
    if (reader->lost_gpu_row && reader->gpu_rows == 0)
        return FAIL(error, "%s No GPU sample could be read.", reader->first_loss.message);
    if (*reader->first_loss.message && reader->rows == 0)
        return FAIL(error, "%s No sample could be read.", reader->first_loss.message);
    return reader->has_job ||
           FAIL(error, "%s: there are no rows below the header", reader->input->path);
}

bool own_csv_read(struct input *input, const struct import_options *options, struct sink *sink,
                  struct error *error)
{
    struct reader reader = {.input = input,
                            .sink = sink,
                            .batch.sink = sink,
                            .start = UNKNOWN,
                            .latest = UNKNOWN,
                            .notes.path = input->path};

    for (const char *line; !(options->start_only && reader.has_job) && (line = line_next(input));) {
        /* Files may have been joined, each with its header. A row of data starts with its time. */
        if (!isdigit((unsigned char)*line) && is_header(line, TIME))
            take_header(&reader, line);
        else if (reader.metrics.count > 0)
            take_line(&reader, line);
    }
    bool read = (options->start_only && reader.has_job) || check(&reader, error);
    if (read) {
        flush(&reader);
        log_notes_deliver(&reader.notes, sink);
    }

    FOR_EACH(known, reader.devices)
        table_free(&known->table);
    free(reader.devices.at);
    names_free(&reader.labels);
    map_free(&reader.ids);
    free(reader.metrics.at);
    cells_free(&reader.cells);
    batch_free(&reader.batch);
    frame_reader_free(&reader.frames);
    log_notes_free(&reader.notes);
    return read;
}
