#include "report/stats_table.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/table_json.h"

const struct stats_kind stats_kinds[] = {
    {"kernels", "Kernels", EVENT_KERNEL, .place = 1, .total_key = "kernel_ns"},
    {"transfers", "Copies and memsets", EVENT_TRANSFER, .place = 2, .total_key = "transfer_ns",
     .sized = true},
    {"api", "API calls", EVENT_API, .place = 3},
    {"ranges", "Ranges", EVENT_RANGE, .place = 4, .qualifier = ", each with those inside it",
     .ranges = true},
    {"marks", "Marks", EVENT_MARK, .place = 7, .instant = true},
    {"mpi", "MPI calls", EVENT_MPI, .place = 6},
    {"openacc", "OpenACC", EVENT_OPENACC, .place = 5, .qualifier = ", each with what is inside it"},
    {0},
};

/* A JSON row has all the figures. They are displayed as several tables, of these column groups. */
enum {
    TIME = 1 << 0,
    CALLS = 1 << 1, /* how the durations of the calls vary */
    RANKS = 1 << 2, /* how the ranks' totals vary */
    GPU_TIME = 1 << 3,
    ENERGY = 1 << 4,
    BYTES = 1 << 5,
    SIZE = 1 << 6,
    RATE = 1 << 7,
    INSTANT = 1 << 8,
    OPEN = 1 << 9, /* what only ranges have */
};

struct totals {
    int64_t time, bytes;
    size_t ranks; /* that have events */
};

enum statistic { COUNT, TOTAL, MEAN, MEDIAN, MINIMUM, MAXIMUM, STDDEV };

static struct table_cell statistic(const struct histogram *histogram, enum statistic wanted)
{
    if (histogram->count == 0)
        return table_unknown();
    switch (wanted) {
    case COUNT:
        return table_count(histogram->count);
    case TOTAL:
        return table_count(histogram->total);
    case MEAN:
        return table_number(histogram_mean(histogram));
    case MEDIAN:
        return table_number(histogram_median(histogram));
    case MINIMUM:
        return table_count(histogram->min);
    case MAXIMUM:
        return table_count(histogram->max);
    default:
        return table_number(histogram_deviation(histogram));
    }
}

static struct table_cell name(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    struct buffer text = {0};

    if (at->form != FORM_TEXT || !row->unfinished)
        return table_symbol(at, row->name);
    buffer_printf(&text, "%s (%" PRId64 " unfinished)", row->name, row->unfinished);
    struct table_cell cell = table_symbol(at, buffer_text(&text));
    buffer_free(&text);
    return cell;
}

static struct table_cell duration(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    return statistic(&row->time, at->arg);
}

static struct table_cell time_share(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    const struct totals *totals = at->context;
    return table_share((double)row->time.total, (double)totals->time);
}

static struct table_cell size(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    return row->bytes ? statistic(&row->bytes->size, at->arg) : table_unknown();
}

static struct table_cell size_share(struct table_cursor *at)
{
    const struct totals *totals = at->context;
    return table_share(table_cell_value(size(at)), (double)totals->bytes);
}

/* NULL unless the row moved bytes in a known time. */
static const struct byte_stats *timed_bytes(const struct stats_row *row)
{
    return row->bytes && row->bytes->time ? row->bytes : NULL;
}

static struct table_cell bandwidth(struct table_cursor *at)
{
    const struct byte_stats *bytes = timed_bytes(at->row);
    return table_number(bytes ? (double)bytes->size.total / clock_seconds(bytes->time) : NAN);
}

static struct table_cell rate(struct table_cursor *at)
{
    const struct byte_stats *bytes = timed_bytes(at->row);
    return bytes ? statistic(&bytes->rate, at->arg) : table_unknown();
}

enum { PAGEABLE_COUNT, PAGEABLE_BYTES, PAGEABLE_TIME };

static struct table_cell pageable(struct table_cursor *at)
{
    const struct byte_stats *bytes = timed_bytes(at->row);

    if (!bytes || (at->form != FORM_JSON && bytes->pageable_count == 0))
        return table_unknown();
    return table_count(
        (int64_t[]){bytes->pageable_count, bytes->pageable_bytes, bytes->pageable_time}[at->arg]);
}

/* The TOTAL time or the COUNT of the GPU work launched under a range. */
static struct table_cell gpu_work(struct table_cursor *at)
{
    struct range_work work = result_range_work(at->result, at->row);

    if (at->form != FORM_JSON && work.count == 0)
        return table_unknown();
    return table_count(at->arg == COUNT ? work.count : work.time);
}

struct table_cell stats_table_energy(const struct result *result, const struct stats_row *row,
                                     enum energy_figure figure)
{
    static const char *const bases[] = {"", "unresolved", "group", "fitted", "integrated"};
    struct row_energy energy = result_row_energy(result, row);

    if (figure == FIGURE_BASIS)
        return table_string(bases[energy.basis]);
    if (energy.basis < BASIS_FITTED)
        return table_unknown();
    return table_number(figure == FIGURE_JOULES ? energy.joules : energy.error);
}

static struct table_cell energy(struct table_cursor *at)
{
    return stats_table_energy(at->result, at->row, at->arg);
}

static struct table_cell energy_with_error(struct table_cursor *at)
{
    double joules = table_cell_value(stats_table_energy(at->result, at->row, FIGURE_JOULES)),
           error = table_cell_value(stats_table_energy(at->result, at->row, FIGURE_ERROR));

    if (!isnan(joules))
        return table_printf(at, "%s +/-%2.0f%%", units_joules(joules).text,
                            fmin(ceil(100 * error / joules), 999));
    if (stats_table_energy(at->result, at->row, FIGURE_BASIS).type == CELL_UNKNOWN)
        return table_unknown();
    return table_string("unresolved");
}

static struct table_cell wall_energy(struct table_cursor *at)
{
    return table_number(result_wall_joules(at->result, at->row));
}

static struct table_cell payload_sum(struct table_cursor *at)
{
    const struct stats_row *row = at->row;

    if (row->payload_count == 0)
        return table_unknown();
    return at->form == FORM_JSON ? table_number(row->payload_sum)
                                 : table_printf(at, "%.12g", row->payload_sum);
}

static struct table_cell unfinished(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    return row->unfinished ? table_count(row->unfinished) : table_unknown();
}

static struct table_cell launch_size(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    return row->detail[0] > 0 ? table_count(row->detail[at->arg]) : table_unknown();
}

static struct table_cell launch_shape(struct table_cursor *at)
{
    const struct stats_row *row = at->row;

    if (row->detail[0] <= 0)
        return table_unknown();
    return table_printf(at, "gangs %d, workers %d, vector length %d", row->detail[0],
                        row->detail[1], row->detail[2]);
}

static struct table_cell rank_mean(struct table_cursor *at)
{
    const struct stats_row *row = at->row;
    const struct totals *totals = at->context;
    return table_number((double)row->time.total / (double)totals->ranks);
}

#define ROW(member) TABLE_FIELD(struct stats_row, member)

enum { WIDE = COLUMN_WIDE_ONLY, WIDE_TEXT = COLUMN_WIDE_ONLY | COLUMN_TEXT_ONLY };

static const struct table_column columns[] = {
    {"name", "Name", UNIT_NAME, 32, name, .gap = 1},
    {"count", "Count", UNIT_COUNT, 8, duration, COUNT, .group = TIME, .place = 3},
    {NULL, "Count", UNIT_COUNT, 8, duration, COUNT, .group = INSTANT, .gap = 1},
    {"total_ns", "Total", UNIT_NS, 8, duration, TOTAL, .group = TIME, .place = 2},
    {"min_ns", "Min", UNIT_NS, 8, duration, MINIMUM, WIDE, .group = CALLS, .place = 6},
    {"max_ns", "Max", UNIT_NS, 8, duration, MAXIMUM, .group = CALLS, .place = 7},
    {"mean_ns", "Mean", UNIT_NS, 8, duration, MEAN, .group = TIME, .place = 4},
    {"median_ns", "Median", UNIT_NS, 8, duration, MEDIAN, .group = CALLS, .place = 5},
    {"stddev_ns", "StdDev", UNIT_NS, 8, duration, STDDEV, WIDE_TEXT, .group = CALLS, .place = 8},
    {"share_pct", "Share", UNIT_SHARE, 6, time_share, .group = TIME, .place = 1},

    {NULL, "Share", UNIT_SHARE, 6, size_share, TOTAL, .group = SIZE},
    {"bytes", "Total", UNIT_BYTES, 8, size, TOTAL, .group = SIZE},
    {"size_bytes.count", "Count", UNIT_COUNT, 8, size, COUNT, .group = SIZE},
    {"size_bytes.mean", "Mean", UNIT_BYTES, 8, size, MEAN, .group = SIZE},
    {"size_bytes.median", "Median", UNIT_BYTES, 8, size, MEDIAN, .group = SIZE},
    {"size_bytes.min", "Min", UNIT_BYTES, 8, size, MINIMUM, WIDE, .group = SIZE},
    {"size_bytes.max", "Max", UNIT_BYTES, 8, size, MAXIMUM, .group = SIZE},
    {"size_bytes.stddev", "StdDev", UNIT_BYTES, 8, size, STDDEV, WIDE_TEXT, .group = SIZE},

    {"bytes_per_s", "Overall", UNIT_BYTES_PER_S, 10, bandwidth, .group = RATE, .place = 1},
    {"rate_bytes_per_s.count", .get = rate, COUNT},
    {"rate_bytes_per_s.mean", "Mean", UNIT_BYTES_PER_S, 10, rate, MEAN, .group = RATE},
    {"rate_bytes_per_s.median", "Median", UNIT_BYTES_PER_S, 10, rate, MEDIAN, .group = RATE},
    {"rate_bytes_per_s.min", "Min", UNIT_BYTES_PER_S, 10, rate, MINIMUM, WIDE, .group = RATE},
    {"rate_bytes_per_s.max", "Max", UNIT_BYTES_PER_S, 10, rate, MAXIMUM, .group = RATE},
    {"rate_bytes_per_s.stddev", "StdDev", UNIT_BYTES_PER_S, 10, rate, STDDEV, WIDE_TEXT,
     .group = RATE},
    {"pageable_count", .get = pageable, PAGEABLE_COUNT},
    {"pageable_bytes", "Pageable", UNIT_BYTES, 8, pageable, PAGEABLE_BYTES, .group = RATE,
     .place = 2},
    {"pageable_ns", .get = pageable, PAGEABLE_TIME},

    {"gpu_ns", "GPU time", UNIT_NS, 8, gpu_work, TOTAL, COLUMN_OPTIONAL, .group = GPU_TIME},
    {"gpu_count", .get = gpu_work, COUNT, .group = GPU_TIME},
    {"energy_j", "Energy", UNIT_JOULES, 0, energy, FIGURE_JOULES, COLUMN_HTML_ONLY, .group = TIME},
    {"energy_error_j", "±", UNIT_JOULES, 0, energy, FIGURE_ERROR, COLUMN_HTML_ONLY, .group = TIME},
    {"energy_basis", .get = energy, FIGURE_BASIS},
    {NULL, "GPU energy", UNIT_JOULES, 15, energy_with_error, .flags = COLUMN_TEXT_ONLY,
     .group = ENERGY},
    {"wall_energy_j", "While open", UNIT_JOULES, 10, wall_energy, .flags = COLUMN_OPTIONAL,
     .group = OPEN},
    {"payload_sum", "Payloads", UNIT_ID, 10, payload_sum, .flags = COLUMN_OPTIONAL | WIDE},
    {NULL, "Bytes", UNIT_BYTES, 8, size, TOTAL, COLUMN_OPTIONAL, .group = BYTES},
    {"unfinished", "Unfinished", UNIT_COUNT, 0, unfinished, .flags = COLUMN_HTML_ONLY,
     .group = TIME},

    {"gangs", .get = launch_size, 0},
    {"workers", .get = launch_size, 1},
    {"vector_length", .get = launch_size, 2},
    {NULL, "Launch", UNIT_TEXT, 26, launch_shape, .flags = COLUMN_OWN_LINE | COLUMN_BLANK,
     .group = TIME},

    {"per_rank.min_ns", "Rank min", UNIT_NS, 8, ROW(spread.min), COLUMN_TEXT_ONLY, .group = RANKS,
     .place = 9},
    {"per_rank.mean_ns", "Rank mean", UNIT_NS, 9, rank_mean, .flags = COLUMN_TEXT_ONLY,
     .group = RANKS, .place = 10},
    {"per_rank.max_ns", "Rank max", UNIT_NS, 8, ROW(spread.max), COLUMN_TEXT_ONLY, .group = RANKS,
     .place = 11},
    {"per_rank.slowest", "Slowest rank", UNIT_ID, 7, ROW(spread.slowest), .group = RANKS,
     .place = 12, .text_heading = "Slowest"},
};

const struct stats_table *stats_table_of(const struct result *result, const struct stats_kind *kind)
{
    return &result->events.tables[kind->ranges ? FOLDED_RANGES : kind->stats];
}

static struct totals find_totals(const struct result *result, const struct stats_table *stats)
{
    struct totals totals = {stats->total, 0, result->ranks.with_events};

    FOR_EACH(row, stats->rows)
        add_saturating(&totals.bytes, (*row)->bytes ? (*row)->bytes->size.total : 0);
    return totals;
}

/* JSON keeps the full names of ranges. */
static void write_all_figures(const struct table_writer *writer, const struct stats_kind *kind)
{
    const struct stats_table *tables = writer->result->events.tables;
    struct totals totals = find_totals(writer->result, &tables[kind->stats]);
    bool has_gpu_work = tables[EVENT_KERNEL].count || tables[EVENT_TRANSFER].count;
    struct data_table table = {kind->key, TABLE_COLUMNS(columns), TIME | CALLS | SIZE | RATE,
                               .context = &totals, .one_line_per_row = true};

    table.groups |= (totals.ranks > 1 ? RANKS : 0) | (kind->ranges && has_gpu_work ? GPU_TIME : 0);
    table.groups |= kind->ranges ? OPEN : 0;
    FOR_EACH(row, tables[kind->stats].rows)
        ARRAY_PUSH(table.rows, *row);
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}

struct json_object *stats_table_json_row(const struct table_writer *writer,
                                         const struct stats_row *row, int64_t total)
{
    struct totals totals = {total, 0, writer->result->ranks.with_events};
    struct data_table table = {TABLE_COLUMNS(columns),
                               TIME | CALLS | (totals.ranks > 1 ? RANKS : 0), .context = &totals};

    return table_json_row(writer, &table, row);
}

/* A terminal has no room for both, and how ranks differ says more than how calls do. */
static unsigned time_groups(const struct table_writer *writer, const struct stats_kind *kind,
                            const struct totals *totals)
{
    unsigned groups = TIME | GPU_TIME | (kind->sized ? 0 : BYTES) | (kind->ranges ? OPEN : 0);

    if (totals->ranks > 1)
        return groups | RANKS | (writer->form == FORM_HTML ? CALLS : 0);
    return groups | CALLS;
}

static void write_by_time(const struct table_writer *writer, const struct stats_kind *kind,
                          const struct stats_table *stats, const struct totals *totals)
{
    char title[64];
    struct data_table table = {kind->key,
                               title,
                               TABLE_COLUMNS(columns),
                               .groups =
                                   kind->instant ? INSTANT : time_groups(writer, kind, totals),
                               .context = totals,
                               .names_events = true,
                               .hide_headings = kind->instant};

    TEXT_FORMAT(title, "%s%s", kind->title, kind->qualifier ? kind->qualifier : "");
    buffer_printf(&table.subtitle, "%" PRId64, stats->count);
    if (!kind->instant)
        buffer_printf(&table.subtitle, " in %s", units_span((double)stats->total).text);
    FOR_EACH(row, stats->rows) {
        ARRAY_PUSH(table.rows, *row);
        if (kind->ranges &&
            stats_table_energy(writer->result, *row, FIGURE_JOULES).type != CELL_UNKNOWN)
            table.groups |= ENERGY;
    }
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}

static int compare_sizes(const void *a, const void *b)
{
    int64_t x = (*(const struct stats_row *const *)a)->bytes->size.total,
            y = (*(const struct stats_row *const *)b)->bytes->size.total;
    return (x < y) - (x > y);
}

/* `group` is SIZE or RATE. Either way, the most bytes come first. */
static void write_by_bytes(const struct table_writer *writer, const struct stats_kind *kind,
                           const struct stats_table *stats, const struct totals *totals,
                           unsigned group)
{
    char title[64];
    struct data_table table = {
        .title = title, TABLE_COLUMNS(columns), group, .context = totals, .names_events = true};

    TEXT_FORMAT(title, "%s by %s", kind->title, group == SIZE ? "size" : "bandwidth");
    if (group == SIZE)
        buffer_add_text(&table.subtitle, units_bytes((double)totals->bytes).text);
    FOR_EACH(row, stats->rows) {
        if ((*row)->bytes && (group == SIZE || (*row)->bytes->rate.count))
            ARRAY_PUSH(table.rows, *row);
    }
    if (table.rows.count > 1)
        qsort((void *)table.rows.at, table.rows.count, sizeof *table.rows.at, compare_sizes);
    data_table_limit(&table, writer->top);
    data_table_write(&table, writer);
}

static void write_displayed(const struct table_writer *writer, const struct stats_kind *kind)
{
    const struct stats_table *stats = stats_table_of(writer->result, kind);
    struct totals totals = find_totals(writer->result, stats);

    write_by_time(writer, kind, stats, &totals);
    if (kind->sized) {
        write_by_bytes(writer, kind, stats, &totals, SIZE);
        write_by_bytes(writer, kind, stats, &totals, RATE);
    }
}

void stats_table_write(const struct table_writer *writer)
{
    if (writer->form == FORM_JSON) {
        for (const struct stats_kind *kind = stats_kinds; kind->key; kind++)
            write_all_figures(writer, kind);
        return;
    }
    for (unsigned place = 1; place < LENGTH(stats_kinds); place++) {
        for (const struct stats_kind *kind = stats_kinds; kind->key; kind++) {
            if (kind->place == place)
                write_displayed(writer, kind);
        }
    }
}
