/* The CSV that src/export/csv.c writes. */
#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "import/cells.h"
#include "import/formats.h"
#include "import/line.h"
#include "import/log_notes.h"
#include "import/lookahead.h"
#include "model/batch.h"

enum { ROWS_PER_FLUSH = 4096 };
enum { HEADER_WITHIN = 4096 }; /* bytes; someone may have put a title above it */

/* The columns that are not metrics. Every file has the first three. */
enum column { TIME, RECORD, DEVICE, DETAILS, NAME, DURATION, BYTES, RANK, PID, TRACK, COLUMNS };

static const char *const column_names[COLUMNS] = {
    "time", "record", "device", "details", "name", "duration_ns", "bytes", "rank", "pid", "track"};

struct source {
    struct device_label label;
    int id_in_file;
    int64_t last;
    struct table table;
};

struct importer {
    struct input *input;
    struct sink *sink;
    struct cells cells;
    struct notation notation;
    size_t places[COLUMNS];     /* past the last for a column that the file lacks */
    ARRAY(enum metric) metrics; /* of each of the file's columns */
    ARRAY(struct source) sources;
    struct batch batch;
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

static bool is_header(const char *line)
{
    struct cells cells = {0};
    bool ours = strcasestr(line, column_names[RECORD]);

    if (ours)
        cells_split(&cells, line, cells_delimiter(line));
    for (size_t i = 0; i <= DEVICE; i++)
        ours &= find_column(&cells, column_names[i]) < cells.list.count;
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

static const char *no_number(struct importer *importer, const char *cell, const char *column)
{
    TEXT_FORMAT(importer->problem, "'%.40s' is no value for %s", cell, column);
    return importer->problem;
}

static int64_t expected_time(const struct importer *importer)
{
    return importer->latest != UNKNOWN ? importer->latest : importer->start;
}

/* A spreadsheet may have dropped the Z, but the times are still UTC. */
static bool read_time(const struct importer *importer, const char *cell, int64_t *time)
{
    int64_t near = expected_time(importer);
    struct stamp stamp;

    if (stamp_parse(cell, &stamp) != STAMP_BOTH)
        return false;
    bool day_first = near >= 0 && llabs(stamp.day_first - near) < llabs(stamp.time - near);
    *time = day_first ? stamp.day_first : stamp.time;
    return *time >= 0;
}

static bool is_wild(const struct importer *importer, int64_t time)
{
    return importer->start >= 0 && llabs(time - importer->start) >= FAR_APART &&
           llabs(time - expected_time(importer)) >= FAR_APART;
}

/* These three return what is wrong with the row, or NULL. */

static const char *take_fact(struct importer *importer, char *const *cells)
{
    struct fact fact;

    if (!cells[DETAILS] || !fact_parse(cells[RECORD], cells[DETAILS], &fact))
        return "its record or its details cannot be read";
    if (fact.kind == FACT_JOB && importer->has_job)
        flush(importer);
    if (fact.kind == FACT_JOB)
        importer->start = fact.job.clock == JOB_CLOCK_WALL ? fact.job.start : UNKNOWN;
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
    int64_t time;

    if (!read_time(importer, cells[TIME], &time))
        return "its time cannot be read";
    if (is_wild(importer, time))
        return "its time is far from the job's";
    for (size_t i = 0; i < importer->metrics.count; i++) {
        enum metric metric = importer->metrics.at[i];
        const char *cell = importer->cells.list.at[i];
        if (metric != METRIC_NONE && *cell &&
            !cell_read(cell, metric, NULL, &importer->notation, &reading))
            return no_number(importer, cell, metric_table[metric].name);
    }

    ensure_job(importer);
    struct source *source = find_source(importer, cells[DEVICE], false);
    if (!source && !(source = assume_source(importer, cells[DEVICE])))
        return "its device is unknown";
    /* A slow reading may be written a flush later than the ticks around it. */
    if (source->table.samples.ticks != tick || time < source->last)
        deliver(importer, source);
    source->table.samples.ticks = tick;
    source->last = importer->latest = time;
    table_add(&source->table, time, &reading);
    if (++importer->rows % ROWS_PER_FLUSH == 0)
        flush(importer);
    return NULL;
}

static int event_kind_named(const char *record)
{
    int kind = text_equal(record, "opens") ? EVENT_RANGE : EVENT_KINDS;

    for (int i = 0; i < EVENT_KINDS; i++)
        kind = text_equal(record, event_kinds[i].name) ? i : kind;
    return kind;
}

static long number_after(const char *details, const char *key, char **end)
{
    const char *at = strstr(details, key);
    return at ? strtol(at + strlen(key), end, 10) : 0;
}

static const char *take_event(struct importer *importer, char *const *cells)
{
    const struct source *gpu = find_source(importer, cells[DEVICE], false);
    int64_t numbers[COLUMNS], time;
    char *at = NULL;

    if (!cells[DETAILS] || !cells[NAME] || !cells[DURATION])
        return "the file lacks an event's name, duration_ns or details";
    if (!read_time(importer, cells[TIME], &time))
        return "its time cannot be read";
    for (enum column i = DURATION; i < COLUMNS; i++) {
        numbers[i] = -1;
        if (cells[i] && (*cells[i] || i == DURATION) &&
            (!cell_read_integer(cells[i], &importer->notation, &numbers[i]) || numbers[i] < 0 ||
             numbers[i] >= (i < RANK ? TIME_MAX : INT32_MAX)))
            return no_number(importer, cells[i], column_names[i]);
    }
    struct event event = event_make((enum event_kind)event_kind_named(cells[RECORD]), time,
                                    time + numbers[DURATION]);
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
    ensure_job(importer);
    batch_add(&importer->batch, &event, text_unescape(cells[NAME]), NULL);
    importer->rows++;
    return NULL;
}

/* As we write it: "Power W" is power_w. */
static char *normalise(char *word)
{
    for (char *at = word; *at; at++)
        *at = (char)(*at == ' ' ? '_' : tolower((unsigned char)*at));
    return word;
}

static void take_header(struct importer *importer, const char *line)
{
    struct cells *header = &importer->cells;

    importer->notation = (struct notation){
        .input = importer->input, .row = header, .delimiter = cells_delimiter(line)};
    cells_split(header, line, importer->notation.delimiter);
    importer->metrics.count = 0;
    FOR_EACH(name, header->list)
        ARRAY_PUSH(importer->metrics, metric_named(normalise(*name)));
    for (enum column i = 0; i < COLUMNS; i++)
        importer->places[i] = find_column(header, column_names[i]);
}

/* Excel leaves out the empty cells at the end of some rows, and ends its lines with CRLF. In a file
 * as we wrote it, a short row is one whose writing failed. */
static bool fit_to_header(struct importer *importer)
{
    struct cells *row = &importer->cells;
    size_t width = importer->metrics.count;
    static char empty[] = "";

    while (row->list.count > width && !*row->list.at[row->list.count - 1])
        row->list.count--;
    while (row->list.count < width && importer->input->after_return)
        ARRAY_PUSH(row->list, empty);
    return row->list.count == width;
}

static void lose_row(struct importer *importer, const char *problem, bool of_gpu)
{
    struct input *input = importer->input;

    log_notes_add(&importer->notes, input->line, "bad-line", "the row was left out: %s.", problem);
    importer->notes.lost++;
    /* A recording that was killed may end in half a row. */
    if (input->unterminated || importer->lost_gpu_row || (*importer->first_loss.message && !of_gpu))
        return;
    importer->lost_gpu_row = of_gpu;
    error_set(&importer->first_loss, "%s:%zu: the row was left out: %s.", input->path, input->line,
              problem);
}

static void take_line(struct importer *importer, const char *line)
{
    char *cells[COLUMNS];
    const char *problem;

    cells_split(&importer->cells, line, importer->notation.delimiter);
    if (!fit_to_header(importer)) {
        lose_row(importer, "it has too few or too many values",
                 strstr(line, "sample") && strstr(line, "gpu"));
        return;
    }
    for (enum column i = 0; i < COLUMNS; i++) {
        size_t place = importer->places[i];
        cells[i] = place < importer->cells.list.count ? importer->cells.list.at[place] : NULL;
    }
    bool tick = text_equal(normalise(cells[RECORD]), "sample");
    bool of_gpu = tick && strstr(cells[DEVICE], "gpu");
    if (tick || text_equal(cells[RECORD], "extra"))
        problem = take_sample(importer, cells, tick);
    else if (event_kind_named(cells[RECORD]) != EVENT_KINDS)
        problem = take_event(importer, cells);
    else
        problem = take_fact(importer, cells);

    importer->gpu_rows += of_gpu && !problem;
    if (problem)
        lose_row(importer, problem, of_gpu);
    if (*importer->notation.doubt)
        log_notes_add_once(&importer->notes, importer->input->line, "ambiguous-number", "%s",
                           importer->notation.doubt);
    *importer->notation.doubt = '\0';
}

static bool check(const struct importer *importer, struct error *error)
{
    if (importer->lost_gpu_row && importer->gpu_rows == 0)
        return FAIL(error, "%s No GPU sample could be read.", importer->first_loss.message);
    if (*importer->first_loss.message && importer->rows == 0)
        return FAIL(error, "%s No sample could be read.", importer->first_loss.message);
    return importer->has_job ||
           FAIL(error, "%s: there are no rows below the header", importer->input->path);
}

bool own_csv_import(struct input *input, const struct import_options *options, struct sink *sink,
                    struct error *error)
{
    struct importer importer = {.input = input,
                                .sink = sink,
                                .batch.sink = sink,
                                .start = UNKNOWN,
                                .latest = UNKNOWN,
                                .notes.path = input->path};

    for (const char *line;
         !(options->start_only && importer.has_job) && (line = line_next(input));) {
        /* Files may have been joined, each with its header. A row of data starts with its time. */
        if (!isdigit((unsigned char)*line) && is_header(line))
            take_header(&importer, line);
        else if (importer.metrics.count > 0)
            take_line(&importer, line);
    }
    bool read = (options->start_only && importer.has_job) || check(&importer, error);
    if (read) {
        flush(&importer);
        log_notes_deliver(&importer.notes, sink);
    }

    FOR_EACH(source, importer.sources)
        table_free(&source->table);
    free(importer.sources.at);
    free(importer.metrics.at);
    cells_free(&importer.cells);
    batch_free(&importer.batch);
    log_notes_free(&importer.notes);
    return read;
}
