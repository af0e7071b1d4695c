#include "export/power_trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "export/backlog.h"

/* Every sensor that works has answered by then. */
#define FIRST_ROW_PATIENCE (500 * MILLISECOND)
/* A reading that should have been renewed this long ago is unknown. */
#define STALE (2 * SECOND)

enum { ENERGY_WIDTH = 14, COMMON_COLUMNS = 4 };

static const enum metric nvidia_columns[] = {METRIC_POWER,    METRIC_TEMP,     METRIC_UTIL,
                                             METRIC_MEM_UTIL, METRIC_SM_CLOCK, METRIC_MEM_CLOCK};
static const enum metric other_columns[] = {METRIC_POWER, METRIC_TEMP, METRIC_UTIL,
                                            METRIC_MEM_USED};

struct trace {
    struct sink sink;
    struct output *output;
    int device;
    int64_t interval;
    const enum metric *columns;
    size_t column_count;
    off_t energy_at; /* -1 if the output cannot be written over */

    struct backlog backlog;
    bool awaits_power; /* the first row does */
    int64_t origin;    /* its time, or UNKNOWN before it */
    struct reading latest;
    int64_t read_at[METRIC_COUNT];
    struct buffer text;
};

static double value_of(const struct trace *trace, enum metric metric, int64_t now)
{
    int64_t stored = reading_get(&trace->latest, metric);
    if (stored == UNKNOWN || now - trace->read_at[metric] > STALE + trace->interval)
        return NAN;
    return metric_in_units(metric, (double)stored);
}

static void add_row(struct trace *trace, int64_t time)
{
    int64_t microseconds = (time - trace->origin) / MICROSECOND;

    buffer_printf(&trace->text, "%" PRId64 ".%06" PRId64, microseconds / 1000000,
                  microseconds % 1000000);
    for (size_t i = 0; i < trace->column_count; i++) {
        double value = value_of(trace, trace->columns[i], time);
        /* For AMD, the format's "Util.mem" is the share of memory in use. */
        if (trace->columns[i] == METRIC_MEM_USED)
            value *= 100 / value_of(trace, METRIC_MEM_TOTAL, time);
        buffer_add_char(&trace->text, ' ');
        if (fabs(value) < 1e15)
            units_add_fixed(&trace->text, llround(value), 0);
        else
            buffer_add_text(&trace->text, "NaN");
    }
    buffer_add_char(&trace->text, '\n');
}

/* The rows start with the first reading of power, as the energy does. A slower sensor's first
 * reading stands for the rows that came before it. */
static void prepare_first_row(struct trace *trace)
{
    int64_t start = trace->backlog.rows.at[0].time;

    FOR_EACH(row, trace->backlog.rows) {
        struct reading reading = {0};
        if (row->time - start > FIRST_ROW_PATIENCE + trace->interval)
            break;
        backlog_apply(&trace->backlog, row, &reading);
        struct metric_set first = metric_set_difference(reading.known, trace->latest.known);
        FOR_EACH_METRIC(metric, first) {
            if (metric == METRIC_POWER) {
                trace->awaits_power = true;
                continue;
            }
            reading_set(&trace->latest, metric, reading_get(&reading, metric));
            trace->read_at[metric] = start;
        }
    }
}

static void write_rows(struct trace *trace, bool closing)
{
    struct backlog *backlog = &trace->backlog;

    backlog_sort(backlog);
    if (trace->origin == UNKNOWN && backlog->rows.count) {
        int64_t span = backlog->rows.at[backlog->rows.count - 1].time - backlog->rows.at[0].time;
        if (span < FIRST_ROW_PATIENCE && !closing)
            return;
        prepare_first_row(trace);
    }
    int64_t unwritten_tick = UNKNOWN;
    FOR_EACH(row, backlog->rows) {
        backlog_apply(backlog, row, &trace->latest);
        trace->awaits_power &= !metric_set_has(trace->latest.known, METRIC_POWER);
        FOR_EACH_METRIC(metric, row->read)
            trace->read_at[metric] = row->time;
        unwritten_tick = row->tick ? row->time : unwritten_tick;
        if (unwritten_tick == UNKNOWN || trace->awaits_power)
            continue;
        if (trace->origin == UNKNOWN)
            trace->origin = unwritten_tick;
        add_row(trace, unwritten_tick);
        unwritten_tick = UNKNOWN;
    }
    backlog_clear(backlog);
    output_write(trace->output, trace->text.data, trace->text.size);
    trace->text.size = 0;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct trace *trace = (struct trace *)sink;
    if (samples->device == trace->device)
        backlog_add(&trace->backlog, samples);
}

static void flush(struct sink *sink)
{
    write_rows((struct trace *)sink, false);
}

/* Exactly five lines: its users' notebooks start reading at the sixth. */
static void write_header(struct trace *trace, const struct device *gpu)
{
    struct buffer *out = &trace->text;
    int fd = trace->output->fd;
    off_t start = fd < 0 || fcntl(fd, F_GETFL) & O_APPEND ? -1 : lseek(fd, 0, SEEK_CUR);

    buffer_printf(out, "%s Power Trace\ndevice_id %d\nsample_rate ",
                  gpu->vendor == VENDOR_NVIDIA ? "NVIDIA NVML"
                  : gpu->vendor == VENDOR_AMD  ? "ROCM SMI"
                                               : "Intel hwmon",
                  gpu->index);
    units_add_fixed(out, trace->interval, 6);
    buffer_printf(out, "%s\ntotal_energy ", trace->interval % MILLISECOND ? "" : ".0");
    trace->energy_at = start < 0 ? -1 : start + (off_t)out->size;
    buffer_printf(out, "%*s\nTime(s) Power(W) Temperature(C) Util.gpu(%%) Util.mem(%%)%s\n",
                  start < 0 ? 0 : ENERGY_WIDTH, "",
                  trace->column_count > COMMON_COLUMNS ? " Clock.sm(MHz) Clock.memory(MHz)" : "");
    output_write(trace->output, out->data, out->size);
    out->size = 0;
}

struct sink *power_trace_new(struct output *output, const struct device *gpu, int64_t interval)
{
    struct trace *trace = memory_new(sizeof *trace);
    bool nvidia = gpu->vendor == VENDOR_NVIDIA;

    trace->sink = (struct sink){.samples = take_samples, .flush = flush};
    trace->output = output;
    trace->device = gpu->id;
    trace->interval = interval;
    trace->columns = nvidia ? nvidia_columns : other_columns;
    trace->column_count = nvidia ? LENGTH(nvidia_columns) : LENGTH(other_columns);
    trace->origin = UNKNOWN;
    write_header(trace, gpu);
    return &trace->sink;
}

/* The figure is in millijoules' precision, with zeros to fill the room that was kept for it. */
static void fill_in_energy(struct trace *trace, double joules)
{
    char text[ENERGY_WIDTH + 1];

    TEXT_FORMAT(text, "%.3f%0*d", joules, ENERGY_WIDTH, 0);
    if (pwrite(trace->output->fd, text, ENERGY_WIDTH, trace->energy_at) != ENERGY_WIDTH)
        output_fail(trace->output);
}

void power_trace_end(struct sink *trace)
{
    write_rows((struct trace *)trace, true);
}

void power_trace_close(struct sink *sink, double joules)
{
    struct trace *trace = (struct trace *)sink;

    if (!isnan(joules) && trace->energy_at >= 0)
        fill_in_energy(trace, joules);
    backlog_free(&trace->backlog);
    buffer_free(&trace->text);
    free(trace);
}
