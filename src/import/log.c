#include "import/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "import/roster.h"

enum { LOOKAHEAD = 1024, ROWS_PER_FLUSH = 4096, PROBLEMS_QUOTED = 3 };

struct log {
    struct input *input;
    const struct import_options *options;
    struct sink *sink;
    struct job job;

    /* The first rows are held back, to learn from them how many GPUs there are and how often. */
    ARRAY(struct row) held;
    bool started;
    bool timed;
    struct roster roster;
    size_t samples;

    struct stamp stamp; /* for rows that have none */
    bool stamp_is_firm;
    bool stamp_is_fresh;
    bool burst_begins;

    int64_t now, now_otherwise; /* the last time, and its other reading, as they were written */
    int64_t offset;             /* from those to the timeline */
    int64_t wrap;

    ARRAY(struct note) notes;
    size_t passed_over, first_passed_over, steps_back;
    int64_t lost;
    bool cut, refused;
    struct error refusal;
};

struct log *log_new(struct input *input, const struct import_options *options, struct sink *sink)
{
    struct log *log = memory_new(sizeof *log);

    *log = (struct log){
        .input = input, .options = options, .sink = sink, .job = fact_new(FACT_JOB).job};
    log->stamp.time = log->now = UNKNOWN;
    TEXT_COPY(log->job.id, text_basename(input->path));
    return log;
}

bool log_wants_more(const struct log *log)
{
    return !log->refused && !(log->started && log->options->start_only);
}

bool log_is_empty(const struct log *log)
{
    return log->samples == 0;
}

const struct import_options *log_options(const struct log *log)
{
    return log->options;
}

struct job *log_job(struct log *log)
{
    return &log->job;
}

void log_set_time(struct log *log, struct stamp stamp, bool firm)
{
    if (log->stamp_is_firm && !firm)
        return;
    log->stamp = stamp;
    log->stamp_is_firm = firm;
    log->stamp_is_fresh = log->burst_begins = true;
}

void log_release_time(struct log *log)
{
    log->stamp_is_firm = false;
}

void log_begin_burst(struct log *log)
{
    log->burst_begins = true;
}

__attribute__((format(printf, 4, 0))) static void
add_note(struct log *log, size_t line, const char *code, const char *format, va_list args)
{
    struct note note = fact_new(FACT_NOTE).note;
    char text[sizeof note.text];
    size_t alike = 0;

    FOR_EACH(earlier, log->notes)
        alike += text_equal(earlier->code, code);
    if (alike >= PROBLEMS_QUOTED)
        return;
    vsnprintf(text, sizeof text, format, args);
    TEXT_COPY(note.code, code);
    TEXT_FORMAT(note.text, "%s:%zu: %s", log->input->path, line, text);
    ARRAY_PUSH(log->notes, note);
}

PRINTF_LIKE(4)
static void note_line(struct log *log, size_t line, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_note(log, line, code, format, args);
    va_end(args);
}

void log_note(struct log *log, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_note(log, log->input->line, code, format, args);
    va_end(args);
}

void log_lose_sample(struct log *log, const char *cause, ...)
{
    va_list args;
    va_start(args, cause);
    add_note(log, log->input->line, "bad-line", cause, args);
    va_end(args);
    log->lost++;
}

void log_refuse(struct log *log, const char *cause, ...)
{
    char text[sizeof log->refusal.message];
    va_list args;

    va_start(args, cause);
    vsnprintf(text, sizeof text, cause, args);
    va_end(args);
    error_set(&log->refusal, "%s:%zu: %s", log->input->path, log->input->line, text);
    log->refused = true;
}

void log_pass_over(struct log *log)
{
    if (!log_is_empty(log) && log_at_ragged_end(log))
        log_cut_short(log);
    else if (!log_is_empty(log) && log->passed_over++ == 0)
        log->first_passed_over = log->input->line;
}

bool log_at_ragged_end(const struct log *log)
{
    return log->input->unterminated;
}

void log_cut_short(struct log *log)
{
    if (!log->cut)
        log_lose_sample(log, "the file ends in the middle of a sample.");
    log->cut = true;
}

static bool follows(int64_t earlier, int64_t later)
{
    return later - earlier > -30 * MINUTE && later - earlier < 2 * DAY;
}

/* Of a stamp's readings, takes the one that follows on from the stamp before. */
static int64_t read_clock(struct log *log, struct stamp stamp)
{
    int64_t time = stamp.time;

    if (log->now == UNKNOWN) {
        log->offset = 0;
    } else if (stamp.wrap != log->wrap) {
        log->offset += log->now - time;
    } else if (stamp.wrap) {
        log->offset += time < log->now - stamp.wrap / 2 ? stamp.wrap : 0;
    } else if (!follows(log->now, time)) {
        if (follows(log->now, stamp.alternative))
            time = stamp.alternative;
        else if (follows(log->now_otherwise, time))
            log->offset += log->now - log->now_otherwise;
    }
    log->offset = MIN(MAX(log->offset, -TIME_MAX / 2), TIME_MAX / 2);
    log->now = time;
    log->now_otherwise = time == stamp.time ? stamp.alternative : stamp.time;
    log->wrap = stamp.wrap;
    return time + log->offset;
}

static int64_t within_range(int64_t time)
{
    return MIN(MAX(time, 0), TIME_MAX / 2);
}

static int64_t time_of(struct log *log, const struct row *row, struct member *member)
{
    if (!log->timed) {
        bool advances = member->last != UNKNOWN && row->kind != ROW_PROCESS;
        return within_range(MAX(member->last, 0) + (advances ? log->job.interval : 0));
    }
    int64_t time = row->stamp.time == UNKNOWN ? log->job.start : read_clock(log, row->stamp);
    time = within_range(within_range(time) + member->shift);
    if (time >= member->last || row->kind == ROW_PROCESS)
        return time;

    /* A date line has whole seconds, so it may seem a little earlier than a row before it. */
    if (member->last - time >= SECOND || row->stamp_is_own) {
        if (log->steps_back++ == 0)
            note_line(log, row->line, "clock-step",
                      "the time goes back by %s; later rows were moved to follow on.",
                      units_duration(member->last - time).text);
        member->shift = within_range(member->shift + member->last - time);
    }
    return member->last;
}

static void announce(struct log *log)
{
    FOR_EACH(member, log->roster.members) {
        if (!member->announced)
            sink_device(log->sink, &member->device);
        member->announced = true;
    }
}

static void flush(struct log *log)
{
    announce(log);
    FOR_EACH(member, log->roster.members) {
        sink_samples(log->sink, &member->table.samples);
        table_clear(&member->table);
    }
    sink_flush(log->sink);
}

static void place_row(struct log *log, const struct row *row)
{
    int id = roster_find(&log->roster, row);
    struct member *member = &log->roster.members.at[id];
    int64_t time = time_of(log, row, member);

    if (id >= LOG_DEVICES_MAX) {
        log_refuse(log, "the log names more than %d GPUs", LOG_DEVICES_MAX);
    } else if (row->kind == ROW_PROCESS) {
        struct fact fact = {.kind = FACT_PROCESS, .process = row->process};
        fact.process.device = id;
        fact.process.time = time;
        announce(log);
        sink_fact(log->sink, &fact);
    } else {
        member->last = time;
        table_add(&member->table, time, &row->reading);
        if (member->table.samples.rows >= ROWS_PER_FLUSH)
            flush(log);
    }
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Follows the first GPU through the held rows, to see whether it has times and how far apart. */
static void study_times(struct log *log)
{
    struct roster trial = {.burst_size = log->roster.burst_size, .pause = log->roster.pause};
    ARRAY(int64_t) waits = {0};
    size_t rows = 0, stamped = 0, repeated = 0;
    const struct row *first = NULL;
    int64_t last = UNKNOWN;

    FOR_EACH(row, log->held) {
        if (!first && row->stamp.time != UNKNOWN)
            first = row;
        if (row->kind != ROW_SAMPLE || roster_find(&trial, row) != 0)
            continue;
        rows++;
        if (row->stamp.time == UNKNOWN ||
            (row->stamp.time == last && !row->stamp_is_own && !row->begins_burst))
            continue;
        stamped++;
        repeated += row->stamp.time == last;
        if (last != UNKNOWN && row->stamp.time > last)
            ARRAY_PUSH(waits, row->stamp.time - last);
        last = row->stamp.time;
    }
    log->timed = first && 2 * stamped > rows - (rows == 2);
    bool coarse = log->timed && 2 * repeated + 1 >= stamped && repeated > 1;
    if (log->timed) {
        log->job.start = first->stamp.time;
        log->job.clock = first->stamp.wrap || first->relative ? JOB_CLOCK_RELATIVE : JOB_CLOCK_WALL;
    }
    if (log->timed && waits.count) {
        qsort(waits.at, waits.count, sizeof *waits.at, compare_times);
        log->job.interval = waits.at[(waits.count - 1) / 2];
    }
    if (coarse && log->options->interval)
        log->timed = false;
    else if (coarse)
        note_line(log, first->line, "coarse-times",
                  "many samples share one time, so means and energy are rough. Give the real "
                  "interval with -i, or, if several GPUs take turns, their number with --gpus.");
    free(waits.at);
    roster_free(&trial);
}

static void start(struct log *log)
{
    log->started = true;
    log->roster.burst_size =
        log->options->gpus ? log->options->gpus
                           : row_burst_size(log->held.at, log->held.count, &log->roster.pause);
    study_times(log);
    if (!log->timed) {
        log->job.start = 0;
        log->job.interval = log->options->interval ? log->options->interval : SECOND;
        log->job.clock = log->options->interval ? JOB_CLOCK_RELATIVE : JOB_CLOCK_ASSUMED;
    }
    sink_job(log->sink, &log->job);
    if (log->job.clock == JOB_CLOCK_ASSUMED)
        sink_note(log->sink, "interval-assumed",
                  "%s has no times, so 1 s between samples was assumed and there is no energy "
                  "figure. Give the real interval with -i.",
                  log->input->path);
    FOR_EACH(row, log->held)
        place_row(log, row);
    log->held.count = 0;
}

void log_add(struct log *log, const char *format, struct row *row)
{
    if (!*log->job.format)
        TEXT_COPY(log->job.format, format);
    row->line = log->input->line;
    row->stamp_is_own = row->stamp.time != UNKNOWN;
    if (!row->stamp_is_own)
        row->stamp = log->stamp;
    if (row->kind == ROW_SAMPLE) {
        row->begins_burst = log->burst_begins && (log->stamp_is_fresh || row->stamp_is_own ||
                                                  row->stamp.time == UNKNOWN);
        log->burst_begins = log->stamp_is_fresh = false;
        log->samples++;
    }
    if (log->started) {
        place_row(log, row);
        return;
    }
    ARRAY_PUSH(log->held, *row);
    if (log->held.count == LOOKAHEAD)
        start(log);
}

static void conclude(struct log *log)
{
    struct fact end = fact_new(FACT_END);

    if (!log->started)
        start(log);
    if (log->steps_back > 2 && 4 * log->steps_back > log->samples) {
        log->refused = true;
        error_set(&log->refusal, "%s: the rows are not in time order; sort them, earliest first",
                  log->input->path);
    }
    flush(log);
    if (log->passed_over)
        note_line(log, log->first_passed_over, "lines-passed-over",
                  "this line is not part of a sample and was passed over (%zu in all).",
                  log->passed_over);
    FOR_EACH(note, log->notes)
        sink_fact(log->sink, &(struct fact){.kind = FACT_NOTE, .note = *note});
    sink_loss(log->sink, (struct loss){.samples = log->lost});
    if (!log->cut && !log->input->truncated)
        sink_fact(log->sink, &end);
}

static void refuse_empty(struct log *log)
{
    log->refused = true;
    if (log->notes.count)
        error_set(&log->refusal, "%s No sample could be read.", log->notes.at[0].text);
    else
        error_set(&log->refusal,
                  "%s: no GPU samples found; %s. For nvidia-smi CSV with neither header nor "
                  "units, name its fields with --columns",
                  log->input->path, import_expected);
}

bool log_finish(struct log *log, struct error *error)
{
    if (!log->refused && log_is_empty(log))
        refuse_empty(log);
    if (!log->refused)
        conclude(log);

    bool read = !log->refused || FAIL(error, "%s", log->refusal.message);
    roster_free(&log->roster);
    free(log->held.at);
    free(log->notes.at);
    free(log);
    return read;
}
