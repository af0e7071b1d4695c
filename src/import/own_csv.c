/* The CSV that src/export/csv.c writes. */
#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "import/cells.h"
#include "import/formats.h"
#include "model/batch.h"

enum { TIME, RECORD, DEVICE, FIRST_METRIC, ROWS_PER_FLUSH = 4096, PROBLEMS_QUOTED = 3 };
enum { HEADER_WITHIN = 4096 }; /* bytes; someone may have put a title above it */

struct source {
    struct device_label label;
    int id_in_file;
    int64_t last;
    struct table table;
};

struct importer {
    struct input *input;
    struct sink *sink;
    char delimiter;
    struct cells cells;
    size_t swaps[FIRST_METRIC]; /* that bring the leading columns to the front, in turn */
    ARRAY(enum metric) metrics; /* of each column */
    size_t details;             /* which column; past the last if there is none */
    ARRAY(struct source) sources;
    size_t name; /* the first column of events, likewise */
    struct batch batch;
    bool has_job;
    size_t rows;
    int64_t lost;
    struct error first_problem;
};

static const char *const leading_columns[FIRST_METRIC] = {"time", "record", "device"};

static size_t find_column(const struct cells *header, const char *name)
{
    size_t column = 0;

    while (column < header->list.count && strcasecmp(header->list.at[column], name) != 0)
        column++;
    return column;
}

static bool is_header(const char *line)
{
    struct cells cells = {0};
    bool ours = strcasestr(line, leading_columns[RECORD]);

    if (ours)
        cells_split(&cells, line, cells_delimiter(line));
    for (size_t i = 0; i < FIRST_METRIC; i++)
        ours &= find_column(&cells, leading_columns[i]) < cells.list.count;
    cells_free(&cells);
    return ours;
}

bool own_csv_recognise(struct input *input)
{
    char *start = memory_checked(strndup(buffer_text(&input->bytes) + input->used, HEADER_WITHIN));
    bool ours = false;

    for (char *rest = start, *line; !ours && (line = strsep(&rest, "\r\n"));)
        ours = is_header(line);
    free(start);
    return ours;
}

static void deliver(struct importer *importer, struct source *source)
{
    sink_samples(importer->sink, &source->table.samples);
    table_clear(&source->table);
}

static void flush(struct importer *importer)
{
    FOR_EACH(source, importer->sources)
        deliver(importer, source);
    batch_deliver(&importer->batch);
    sink_flush(importer->sink);
}

static void ensure_job(struct importer *importer)
{
    struct job job = fact_new(FACT_JOB).job;

    TEXT_COPY(job.format, "gpuwhy CSV");
    TEXT_COPY(job.id, text_basename(importer->input->path));
    if (!importer->has_job)
        sink_job(importer->sink, &job);
    importer->has_job = true;
}

/* Adds it if `add`; NULL if it is not there or there are too many. */
static struct source *find_source(struct importer *importer, const char *label, bool add)
{
    struct source source = {.id_in_file = -1, .table.samples.device = (int)importer->sources.count};

    TEXT_COPY(source.label.text, label);
    FOR_EACH(known, importer->sources) {
        if (text_equal(known->label.text, source.label.text))
            return known;
    }
    if (!add || !*label || importer->sources.count >= LOG_DEVICES_MAX)
        return NULL;
    ARRAY_PUSH(importer->sources, source);
    return &importer->sources.at[importer->sources.count - 1];
}

/* Someone may have kept only the rows of samples. */
static struct source *assume_source(struct importer *importer, const char *label)
{
    const char *number = text_after(label, "gpu");
    struct source *source = find_source(importer, label, true);
    struct device device = device_new(number ? DEVICE_GPU : DEVICE_OTHER, VENDOR_NONE,
                                      number ? (int)(strtol(number, NULL, 10) & 0xffff) : -1);
    if (source) {
        device.id = source->table.samples.device;
        sink_device(importer->sink, &device);
    }
    return source;
}

static int renumber(const struct importer *importer, int id_in_file)
{
    FOR_EACH(source, importer->sources) {
        if (id_in_file >= 0 && source->id_in_file == id_in_file)
            return source->table.samples.device;
    }
    return -1;
}

/* These three return what is wrong with the row, or NULL. */

static const char *take_fact(struct importer *importer, char *const *cells)
{
    struct fact fact;

    if (importer->details >= importer->cells.list.count ||
        !fact_parse(cells[RECORD], cells[importer->details], &fact))
        return "its record or its details cannot be read";
    if (fact.kind == FACT_JOB && importer->has_job)
        flush(importer);
    importer->has_job |= fact.kind == FACT_JOB;
    ensure_job(importer);

    struct source *source = find_source(importer, cells[DEVICE], fact.kind == FACT_DEVICE);
    int id = source ? source->table.samples.device : -1;
    if (!source && (fact.kind == FACT_DEVICE || fact.kind == FACT_PROCESS))
        return "its device is unknown";
    if (fact.kind == FACT_DEVICE) {
        source->id_in_file = fact.device.id;
        fact.device.id = id;
        fact.device.parent = renumber(importer, fact.device.parent);
    } else if (fact.kind == FACT_PROCESS) {
        fact.process.device = id;
    } else if (fact.kind == FACT_NOTE) {
        fact.note.device = id;
    }
    sink_fact(importer->sink, &fact);
    return NULL;
}

static const char *take_sample(struct importer *importer, char *const *cells, bool tick)
{
    struct reading reading = {0};
    struct stamp stamp;

    if (stamp_parse(cells[TIME], &stamp) != STAMP_BOTH)
        return "its time cannot be read";
    for (size_t i = FIRST_METRIC; i < importer->metrics.count; i++) {
        enum metric metric = importer->metrics.at[i];
        int64_t value;
        if (metric == METRIC_NONE || cell_is_unknown(cells[i]))
            continue;
        const char *end = units_parse_fixed(cells[i], metric_table[metric].decimals, &value);
        if (!end || *end)
            return "one of its values is not a plain number";
        reading_set(&reading, metric, value);
    }

    ensure_job(importer);
    struct source *source = find_source(importer, cells[DEVICE], false);
    if (!source && !(source = assume_source(importer, cells[DEVICE])))
        return "its device is unknown";
    /* A slow reading may be written a flush later than the ticks around it. */
    if (source->table.samples.ticks != tick || stamp.time < source->last)
        deliver(importer, source);
    source->table.samples.ticks = tick;
    source->last = stamp.time;
    table_add(&source->table, stamp.time, &reading);
    if (++importer->rows % ROWS_PER_FLUSH == 0)
        flush(importer);
    return NULL;
}

static int event_kind_named(const char *record)
{
    int kind = text_equal(record, "opens") ? EVENT_RANGE : EVENT_KINDS;

    for (int i = 0; i < EVENT_KINDS; i++)
        kind = text_equal(record, event_kind_name((enum event_kind)i)) ? i : kind;
    return kind;
}

static long number_after(const char *details, const char *key, char **end)
{
    const char *at = strstr(details, key);
    return at ? strtol(at + strlen(key), end, 10) : 0;
}

static const char *take_event(struct importer *importer, char *const *cells)
{
    enum { DURATION, BYTES, RANK, PID, TRACK, NUMBERS };
    const struct source *gpu = find_source(importer, cells[DEVICE], false);
    int64_t numbers[NUMBERS];
    struct stamp stamp;
    char *at = NULL;

    if (importer->details != importer->name + 1 + NUMBERS ||
        importer->details == importer->metrics.count)
        return "the file lacks the columns of events";
    if (stamp_parse(cells[TIME], &stamp) != STAMP_BOTH)
        return "its time cannot be read";
    for (int i = 0; i < NUMBERS; i++) {
        const char *cell = cells[importer->name + 1 + (size_t)i];
        numbers[i] = -1;
        if (*cell && (!text_to_integer(cell, &numbers[i]) || numbers[i] < 0 ||
                      numbers[i] >= (i < RANK ? TIME_MAX : INT32_MAX)))
            return "one of its values is not a plain number";
    }
    struct event event = event_make((enum event_kind)event_kind_named(cells[RECORD]), stamp.time,
                                    stamp.time + numbers[DURATION]);
    event.bytes = numbers[BYTES];
    event.rank = (int32_t)numbers[RANK];
    event.pid = (int32_t)numbers[PID];
    event.track = (int32_t)numbers[TRACK];
    event.device = gpu ? gpu->table.samples.device : -1;
    event.flags = (uint16_t)number_after(cells[importer->details], "flags=", NULL);
    event.link = (uint32_t)number_after(cells[importer->details], "link=", NULL);
    long detail = number_after(cells[importer->details], "details=", &at);
    for (size_t i = 0; at && i < LENGTH(event.detail); i++) {
        event.detail[i] = (int32_t)detail;
        at = *at == '/' ? at + 1 : NULL;
        detail = at ? strtol(at, &at, 10) : -1;
    }
    ensure_job(importer);
    batch_add(&importer->batch, &event, text_unescape(cells[importer->name]), NULL);
    importer->rows++;
    return NULL;
}

static void swap_cells(struct cells *cells, size_t a, size_t b)
{
    char *kept = cells->list.at[a];

    cells->list.at[a] = cells->list.at[b];
    cells->list.at[b] = kept;
}

static void take_header(struct importer *importer, const char *line)
{
    struct cells *header = &importer->cells;

    importer->delimiter = cells_delimiter(line);
    cells_split(header, line, importer->delimiter);
    for (size_t i = 0; i < FIRST_METRIC; i++) {
        importer->swaps[i] = find_column(header, leading_columns[i]);
        swap_cells(header, i, importer->swaps[i]);
    }
    importer->details = find_column(header, "details");
    importer->name = find_column(header, "name");
    importer->metrics.count = 0;
    FOR_EACH(name, header->list) {
        for (char *at = *name; *at; at++)
            *at = (char)(*at == ' ' ? '_' : tolower((unsigned char)*at));
        ARRAY_PUSH(importer->metrics, metric_named(*name));
    }
}

static void take_line(struct importer *importer, const char *line)
{
    const char *problem = "it has too few or too many values";

    if (line[strspn(line, ",;\t \x1a")] == '\0' || importer->metrics.count == 0)
        return;
    cells_split(&importer->cells, line, importer->delimiter);
    char *const *cells = importer->cells.list.at;
    if (importer->cells.list.count == importer->metrics.count) {
        for (size_t i = 0; i < FIRST_METRIC; i++)
            swap_cells(&importer->cells, i, importer->swaps[i]);
        bool tick = text_equal(cells[RECORD], "sample");
        if (tick || text_equal(cells[RECORD], "extra"))
            problem = take_sample(importer, cells, tick);
        else if (event_kind_named(cells[RECORD]) != EVENT_KINDS)
            problem = take_event(importer, cells);
        else
            problem = take_fact(importer, cells);
    }
    if (!problem || importer->lost++ >= PROBLEMS_QUOTED)
        return;
    struct error *note = importer->lost == 1 ? &importer->first_problem : &(struct error){""};
    error_set(note, "%s:%zu: the row was left out: %s.", importer->input->path,
              importer->input->line, problem);
    ensure_job(importer);
    sink_note(importer->sink, "bad-line", "%s", note->message);
}

bool own_csv_import(struct input *input, const struct import_options *options, struct sink *sink,
                    struct error *error)
{
    struct importer importer = {.input = input, .sink = sink, .batch.sink = sink};

    for (const char *line;
         !(options->start_only && importer.has_job) && (line = input_line(input));) {
        /* Files may have been joined, each with its header. A row of data starts with its time. */
        if (!isdigit((unsigned char)*line) && is_header(line))
            take_header(&importer, line);
        else
            take_line(&importer, line);
    }
    ensure_job(&importer);
    flush(&importer);
    sink_loss(sink, (struct loss){.samples = importer.lost});

    FOR_EACH(source, importer.sources)
        table_free(&source->table);
    free(importer.sources.at);
    free(importer.metrics.at);
    cells_free(&importer.cells);
    batch_free(&importer.batch);
    return importer.rows > 0 || importer.lost <= 1 ||
           FAIL(error, "%s No sample could be read.", importer.first_problem.message);
}
