#include "import/logs/log_series.h"

#include "base/clock.h"
#include "base/units.h"

#define ADVICE                                                                                \
    "Have the launcher label each line (srun --label, mpirun --tag-output), add uuid to the " \
    "query, or give each host a file of its own."

/* Whether no other host's GPU can be mistaken for it. */
static bool is_unique(const struct device *gpu)
{
    return *gpu->uuid || *gpu->serial || *gpu->host;
}

/* Whether the wait is a usual one but for an hour, and spans a time at which clocks are changed:
 * at night, and on a quarter of an hour. */
static bool is_clock_change(const struct log_series *series, const struct row *row, int64_t hour,
                            int64_t interval)
{
    int64_t wait = row->time - series->previous - hour, slack = 2 * SECOND;
    int64_t time_of_day = row->timestamp.time % DAY;

    return !row->relative && interval <= 20 * MINUTE && wait >= -slack &&
           wait <= 2 * interval + slack && row->time % (15 * MINUTE) <= wait + slack &&
           (time_of_day < 6 * HOUR || time_of_day >= 22 * HOUR);
}

static void note_clock_change(const struct row *row, bool forward, struct log_notes *notes)
{
    const char *zone = getenv("TZ");

    log_notes_add_once(
        notes, row->line, "clock-change",
        "the time goes %s by an hour, as at a clock change for daylight saving (summer) time; %s. "
        "%s%.80s%s",
        forward ? "forward" : "back",
        forward ? "the hour counts in the duration, and not in the energy"
                : "later rows were moved to follow on",
        !row->timestamp.local ? "The log has no local dates, so TZ cannot correct that."
        : zone                ? "Times were read with TZ="
                              : "Times were read in this machine's time zone",
        row->timestamp.local && zone ? zone : "",
        row->timestamp.local ? ": set TZ to the zone in which the log was written, such as "
                               "TZ=America/New_York."
                             : "");
}

/* Another writer starts about when the first did, or else shows itself by its header. A shell loop
 * has a header before every sample. */
static bool starts_again(const struct log_series *series, const struct row *row, int64_t interval)
{
    int64_t covered = series->newest - series->first, offset = row->time - series->first;
    bool after_header = row->headers > series->headers && 2 * row->headers <= series->samples + 2;

    return !row->relative && series->samples > 1 &&
           (llabs(offset) <= MAX(covered / 4, interval - 1) ||
            (after_header && offset >= -MAX(covered, MINUTE)));
}

static int64_t count_once(const struct row *row, const struct device *gpu, struct log_notes *notes)
{
    if (!is_unique(gpu))
        log_notes_add_once(notes, row->line, "logged-twice",
                           "several processes of one host logged GPU %d, which was counted once.",
                           gpu->index);
    return UNKNOWN;
}

/* The row is earlier than the last one kept. Returns whether to keep it too. */
static bool go_back(struct log_series *series, const struct row *row, const struct device *gpu,
                    const struct log_series_setting *setting)
{
    int64_t step = series->last - series->shift - row->time;

    /* A date line has whole seconds, so it may seem a little earlier than a row before it. */
    if (step < SECOND && !row->timestamp_is_own)
        return true;
    if (is_clock_change(series, row, -HOUR, setting->interval)) {
        note_clock_change(row, false, setting->notes);
        series->shift = MIN(series->shift + HOUR, TIME_MAX / 4);
        return true;
    }
    series->descents += row->time < series->previous;
    series->started_again |= starts_again(series, row, setting->interval);
    if (series->steps_back++ == 0)
        series->first_step_line = row->line;
    if (is_unique(gpu) && (series->started_again || step < SECOND)) {
        log_notes_add_once(setting->notes, row->line, "logged-twice",
                           "GPU %d already has samples for this time, as when several ranks of "
                           "one host log it. Such rows were left out.",
                           gpu->index);
        return false;
    }
    log_notes_add_once(setting->notes, row->line, "clock-step",
                       "the time goes back by %s; later rows were moved to follow on. Either the "
                       "clock was set, or these are another host's rows.",
                       units_duration(step).text);
    series->shift = MIN(series->shift + step, TIME_MAX / 4);
    series->gone_back = MIN(series->gone_back + step, TIME_MAX / 4);
    return true;
}

static void go_forward(struct log_series *series, const struct row *row,
                       const struct log_series_setting *setting)
{
    if (series->shift && row->time > series->last && row->time - series->previous > series->shift)
        series->shift = 0; /* The clock has been put right again. */
    else if (is_clock_change(series, row, HOUR, setting->interval))
        note_clock_change(row, true, setting->notes);
}

int64_t log_series_add(struct log_series *series, const struct row *row, const struct device *gpu,
                       const struct log_series_setting *setting)
{
    bool kept = true;

    if (series->samples == 0) {
        series->first = row->time;
    } else if (row->stream != series->stream) {
        /* One labelled process speaks for a GPU, until it falls silent. */
        if (!setting->timed || row->time - series->newest <= setting->interval / 2 * 3)
            return count_once(row, gpu, setting->notes);
    } else if (setting->timed && row->time + series->shift < series->last) {
        kept = go_back(series, row, gpu, setting);
    } else if (setting->timed) {
        go_forward(series, row, setting);
    }
    if (row->kind == ROW_SAMPLE && !row->relative && !is_unique(gpu))
        interleaving_add(&series->interleaving, row, setting->timed ? row->time : 0);

    int64_t time = setting->timed    ? row->time + series->shift
                   : series->samples ? series->last + setting->interval
                                     : 0;
    series->samples++;
    series->stream = row->stream;
    series->headers = row->headers;
    series->previous = row->time;
    series->newest = MAX(series->newest, row->time);
    if (!kept)
        return UNKNOWN;
    series->last = MIN(MAX(series->last, time), TIME_MAX - 1);
    return series->last;
}

static bool overlaps_itself(const struct log_series *series)
{
    return series->started_again ||
           (series->descents > 2 && 8 * series->descents > series->samples) ||
           (series->steps_back > 1 && series->gone_back > (series->newest - series->first) / 4);
}

void log_series_finish(struct log_series *series, const struct device *gpu, bool trusted,
                       struct log_notes *notes)
{
    const struct interleaving *signs = &series->interleaving;

    interleaving_finish(&series->interleaving);
    if (series->descents > 2 && 4 * (series->descents + 1) > 3 * series->samples)
        log_notes_refuse(notes, series->first_step_line,
                         "the rows are not in time order; sort them, earliest first");
    else if (is_unique(gpu) || gpu->kind != DEVICE_GPU)
        return;
    else if (overlaps_itself(series) && !trusted)
        log_notes_refuse(
            notes, series->first_step_line,
            "the times of GPU %d overlap. Either the rows are not in time order, or "
            "several hosts wrote to this log and their rows cannot be told apart. " ADVICE,
            gpu->index);
    else if (signs->verdict == INTERLEAVING_CERTAIN && !trusted)
        log_notes_refuse(
            notes, signs->line,
            "several hosts (nodes) seem to take turns at GPU %d in this log, and their "
            "rows cannot be told apart. " ADVICE
            " If one host wrote it all, give its number of GPUs with --gpus.",
            gpu->index);
    else if (signs->verdict == INTERLEAVING_POSSIBLE && !trusted)
        log_notes_add_once(notes, signs->line, "several-hosts",
                           "several hosts (nodes) may take turns at GPU %d in this log. They were "
                           "read as one, so GPUs and energy may be missing. " ADVICE,
                           gpu->index);
}
