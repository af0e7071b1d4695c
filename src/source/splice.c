#include "source/splice.h"

#include <math.h>
#include <string.h>

#include "base/symbol.h"

enum { SPANS_MAX = 1000000, SPANS_BEFORE_JOINING = 1 << 16 };

/* A device's energy counter, as it is made to stand still between the spans. */
struct spliced_counter {
    bool is_needless; /* the device has power readings, which tell more of a short span */
    int64_t time, value;
    double kept;
};

static int compare_starts(const void *a, const void *b)
{
    const struct kept_span *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static void join_spans(struct splice *splice)
{
    struct kept_span *last = splice->spans.at;

    qsort(splice->spans.at, splice->spans.count, sizeof *last, compare_starts);
    FOR_EACH(span, splice->spans) {
        if (span->start <= last->end)
            last->end = MAX(last->end, span->end);
        else
            *++last = *span;
    }
    splice->spans.count = (size_t)(last + 1 - splice->spans.at);
}

static bool is_called(const char *text, const char *name)
{
    size_t length = strlen(name);

    return strncmp(text, name, length) == 0 &&
           (!text[length] || symbol_folded_length(text) == length);
}

static void find_spans(struct sink *sink, const struct events *events)
{
    struct splice_finder *finder = (struct splice_finder *)sink;
    struct splice *splice = finder->splice;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        bool never_closes = event->flags & EVENT_OPENS && event->flags & EVENT_UNFINISHED;
        finder->last_time = MAX(finder->last_time, event->end);
        if (event->kind != EVENT_RANGE || (event->end == event->start && !never_closes) ||
            finder->joined > SPANS_MAX || !is_called(events->names[event->name], splice->range))
            continue;
        ARRAY_PUSH(splice->spans,
                   (struct kept_span){event->start, never_closes ? TIME_MAX : event->end, 0});
    }
    if (splice->spans.count > 2 * finder->joined + SPANS_BEFORE_JOINING) {
        join_spans(splice);
        finder->joined = splice->spans.count;
    }
}

static void find_last_sample(struct sink *sink, const struct samples *samples)
{
    struct splice_finder *finder = (struct splice_finder *)sink;

    finder->last_time = MAX(finder->last_time, samples->time[samples->rows - 1]);
}

struct splice_finder splice_finder_new(struct splice *splice)
{
    return (struct splice_finder){{.samples = find_last_sample, .events = find_spans},
                                  .splice = splice};
}

bool splice_finder_finish(struct splice_finder *finder, struct error *error)
{
    struct splice *splice = finder->splice;

    if (splice->spans.count == 0)
        return FAIL(error, "--range: the job has no range called '%s'", splice->range);
    join_spans(splice);
    if (splice->spans.count > SPANS_MAX)
        return FAIL(error, "--range: '%s' opens more than %d times; name a range that encloses it",
                    splice->range, SPANS_MAX);
    int64_t reached = splice->spans.at[0].start;
    FOR_EACH(span, splice->spans) {
        span->end = MIN(span->end, finder->last_time);
        span->moved_to = reached;
        reached += span->end - span->start;
    }
    return true;
}

/* The last span that starts by `time`, or else the first. */
static const struct kept_span *find_span(const struct splice *splice, int64_t time)
{
    const struct kept_span *span = splice->spans.at;

    for (size_t count = splice->spans.count; count > 1; count -= count / 2)
        span += span[count / 2].start <= time ? count / 2 : 0;
    return span;
}

/* A time outside the spans moves to the joint that takes its place. */
static int64_t move(const struct splice *splice, int64_t time)
{
    const struct kept_span *span = find_span(splice, time);

    return span->moved_to + MIN(MAX(time, span->start), span->end) - span->start;
}

/* -1 if some of this time is in a span; otherwise the number of spans before it. */
static int64_t place_of(const struct splice *splice, int64_t start, int64_t end)
{
    const struct kept_span *span = find_span(splice, start);

    if ((span->start <= start && start < span->end) || move(splice, end) > move(splice, start))
        return -1;
    return span - splice->spans.at + (span->start <= start);
}

static void find_work(struct sink *sink, const struct events *events)
{
    struct splice *splice = ((struct splice_finder *)sink)->splice;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event_is_on_gpu(event))
            spliced_work_add(&splice->work, event, place_of(splice, event->start, event->end));
    }
}

struct splice_finder splice_work_finder_new(struct splice *splice)
{
    return (struct splice_finder){{.events = find_work}, .splice = splice};
}

void splice_free(struct splice *splice)
{
    free(splice->spans.at);
    spliced_work_free(&splice->work);
}

int64_t splice_duration(const struct splice *splice)
{
    return move(splice, TIME_MAX) - splice->spans.at[0].start;
}

/* What began before the first span keeps its time. */
static int64_t move_start(const struct splice *splice, int64_t time)
{
    return time == UNKNOWN ? time : MIN(time, move(splice, time));
}

static void move_job(const struct splice *splice, struct job *job)
{
    job->start = move_start(splice, job->start);
    job->selected_until = move(splice, job->selected_until ? job->selected_until : TIME_MAX);
    job->command_start = job->command_start == UNKNOWN ? UNKNOWN : move(splice, job->command_start);
    job->command_end = job->command_end == UNKNOWN ? UNKNOWN : move(splice, job->command_end);
    job->cpu_time = UNKNOWN;
}

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct splice_filter *filter = (struct splice_filter *)sink;
    struct fact fact = *original;

    if (fact.kind == FACT_JOB) {
        filter->interval = fact.job.interval == UNKNOWN ? SECOND : fact.job.interval;
        move_job(filter->splice, &fact.job);
    } else if (fact.kind == FACT_PROCESS) {
        fact.process.time = move_start(filter->splice, fact.process.time);
    } else if (fact.kind == FACT_NOTE) {
        fact.note.time = move_start(filter->splice, fact.note.time);
    }
    sink_fact(filter->filter.out, &fact);
}

/* Whether some kept time lies between the row's neighbours. Where a neighbour is in another batch,
 * it is taken to be a little over one interval away. */
static bool is_near_a_span(const struct splice_filter *filter, const struct samples *samples,
                           size_t row)
{
    int64_t wait = MIN(MAX(filter->interval, samples->ticks ? 0 : SECOND), DAY) * 3 / 2;
    int64_t from = row > 0 ? samples->time[row - 1] : samples->time[row] - wait,
            until = row + 1 < samples->rows ? samples->time[row + 1] : samples->time[row] + wait;

    return move(filter->splice, until) > move(filter->splice, from);
}

/* Returns what the counter would read if it ran only in the spans. */
static int64_t splice_counter(const struct splice *splice, struct spliced_counter *counter,
                              int64_t time, int64_t value)
{
    if (value == UNKNOWN || counter->is_needless)
        return UNKNOWN;
    if (counter->time && time > counter->time && value >= counter->value)
        counter->kept += (double)(value - counter->value) / (double)(time - counter->time) *
                         (double)(move(splice, time) - move(splice, counter->time));
    counter->time = time;
    counter->value = value;
    return (int64_t)fmin(counter->kept, (double)TIME_MAX);
}

/* The samples on either side of a span move to its ends, so even a span that is shorter than the
 * sampling interval has readings. */
static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct splice_filter *filter = (struct splice_filter *)sink;
    struct samples kept = *samples;
    int energy = samples_column(samples, METRIC_ENERGY),
        power = samples_column(samples, METRIC_POWER);

    ARRAY_EXTEND(filter->counters, samples->device);
    ARRAY_RESERVE(filter->times, samples->rows);
    ARRAY_RESERVE(filter->values, samples->rows * samples->width);
    struct spliced_counter *counter = &filter->counters.at[samples->device];
    kept.rows = 0;
    for (size_t row = 0; row < samples->rows; row++) {
        int64_t *values = filter->values.at + kept.rows * kept.width, time = samples->time[row];
        memcpy(values, samples->value + row * kept.width, kept.width * sizeof *values);
        counter->is_needless |= power >= 0 && values[power] != UNKNOWN;
        if (energy >= 0)
            values[energy] = splice_counter(filter->splice, counter, time, values[energy]);
        if (is_near_a_span(filter, samples, row))
            filter->times.at[kept.rows++] = move(filter->splice, time);
    }
    kept.time = filter->times.at;
    kept.value = filter->values.at;
    sink_samples(filter->filter.out, &kept);
}

/* Moves and cuts the event, and returns whether it is kept. A long range is known from the event
 * that closes it, unless there is none. */
static bool splice_event(const struct splice *splice, struct event *event)
{
    bool is_range = event_role(event) == ROLE_RANGE, opens = is_range && event->flags & EVENT_OPENS;
    enum launched launched = event_role(event) == ROLE_CALL
                                 ? spliced_work_of_call(&splice->work, event)
                                 : LAUNCHED_NOTHING;
    int64_t start = event->start, end = opens ? TIME_MAX : event->end,
            place = place_of(splice, start, end);

    if (opens && !(event->flags & EVENT_UNFINISHED))
        return false;
    if (place >= 0 && launched != LAUNCHED_KEPT_WORK &&
        !(event_is_on_gpu(event) && spliced_work_is_neighbour(&splice->work, event, place)))
        return false;
    event->start = move(splice, start);
    event->end = move(splice, end);
    event->flags &= (uint16_t) ~(EVENT_OPENS | EVENT_CLOSES | EVENT_CUT);
    event->correlation = launched == LAUNCHED_DROPPED_WORK ? 0 : event->correlation;
    if (is_range && start < splice->spans.at[0].start)
        event_set_unclipped(event, end - start);
    if (place < 0 && (event->end == event->start || event->end - event->start == end - start))
        return true;
    event->flags |= EVENT_CUT;
    if (event->bytes > 0 && end > start)
        event->bytes =
            (int64_t)((__int128)event->bytes * (event->end - event->start) / (end - start));
    return true;
}

static void take_events(struct sink *sink, const struct events *events)
{
    struct splice_filter *filter = (struct splice_filter *)sink;

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        struct event kept = *event;
        if (splice_event(filter->splice, &kept))
            ARRAY_PUSH(filter->filter.kept, kept);
    }
    filter_pass_kept(&filter->filter, events);
}

struct sink *splice_filter_init(struct splice_filter *filter, const struct splice *splice,
                                struct sink *out)
{
    struct sink callbacks = {.fact = take_fact, .samples = take_samples, .events = take_events};

    *filter = (struct splice_filter){filter_new(callbacks, out), .splice = splice};
    return splice->spans.count ? &filter->filter.sink : out;
}

void splice_filter_free(struct splice_filter *filter)
{
    filter_free(&filter->filter);
    free(filter->counters.at);
    free(filter->times.at);
    free(filter->values.at);
}
