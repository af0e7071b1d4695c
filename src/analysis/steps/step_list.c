#include "analysis/steps/step_list.h"

#include <math.h>

#include "analysis/stats/histogram.h"
#include "base/map.h"

/* A step is slow if it is this much over the median, and as many median absolute deviations. Fewer
 * than four steps tell little of their spread, so a wider margin applies. */
#define SLOW_FACTOR 1.25
#define SLOW_FACTOR_OF_FEW 1.5
#define SLOW_DEVIATIONS 5.0

#define STUB_SHARE 0.1
#define TAIL_STEPS 1.5   /* a longer time after the last step is judged too... */
#define TAIL_SHARE 0.1   /* ...if it is also this much of the steps' time */
#define HEAD_SHARE 0.5   /* of a step; less before the first is no warm-up */
#define JUDGED_SHARE 0.1 /* of a trace, which must follow warm-up if no steady step does */

enum { MEASURED_MAX = 1 << 20 }; /* steps for the median; of more, a random sample is taken */

void step_spans_add(struct step_spans *spans, struct interval span)
{
    if (spans->last.end - span.start > (span.end - span.start) / 2)
        return;
    span.start = MAX(span.start, spans->last.end);
    time_log_add(&spans->log, span.start, 0);
    time_log_add(&spans->log, span.end, 0);
    spans->first = spans->count++ ? spans->first : span;
    spans->previous = spans->last.end - spans->last.start;
    spans->last = span;
    spans->time += span.end - span.start;
}

bool step_spans_end_in_stub(const struct step_spans *spans)
{
    return spans->count > 1 && spans->last_launch < spans->last.start &&
           (double)(spans->last.end - spans->last.start) < STUB_SHARE * (double)spans->previous;
}

bool step_spans_next(struct time_log_reader *reader, struct interval *span)
{
    bool found = time_log_next(reader);

    span->start = reader->time;
    found = found && time_log_next(reader);
    span->end = reader->time;
    return found;
}

/* The span of steps `first` to `last`, counted from 1. Both must exist. */
static struct interval span_between(const struct step_spans *spans, int64_t first, int64_t last)
{
    struct time_log_reader reader = {.log = &spans->log};
    struct interval between = {0}, span;

    for (int64_t number = 1; number <= last && step_spans_next(&reader, &span); number++)
        between = (struct interval){number == first ? span.start : between.start, span.end};
    return between;
}

/* The distances from `centre` of the durations of steps `from` up to `until`, counted from 0. */
static struct histogram gather(const struct step_spans *spans, int64_t from, int64_t until,
                               int64_t centre)
{
    struct time_log_reader reader = {.log = &spans->log};
    struct histogram histogram = {0};
    struct interval span;

    for (int64_t i = 0; i < until && step_spans_next(&reader, &span); i++) {
        if (i >= from)
            histogram_add(&histogram, llabs(span.end - span.start - centre));
    }
    return histogram;
}

static double take_median(struct histogram histogram)
{
    double median = histogram.count ? histogram_median(&histogram) : 0;

    histogram_free(&histogram);
    return median;
}

/* The duration past which a step is slow beside those from `from` up to `until`. */
static double slow_limit(const struct step_spans *spans, int64_t from, int64_t until)
{
    double median = take_median(gather(spans, from, until, 0));
    double deviation = take_median(gather(spans, from, until, (int64_t)median));

    return fmax((until < 4 ? SLOW_FACTOR_OF_FEW : SLOW_FACTOR) * median,
                median + SLOW_DEVIATIONS * deviation);
}

/* The leading steps that begin in start-up, or are slow beside the later half; at most the earlier
 * half. */
static int64_t count_warm_up(const struct step_spans *spans, int64_t count, int64_t start_up_end)
{
    struct time_log_reader reader = {.log = &spans->log};
    double limit = count > 1 ? slow_limit(spans, count / 2, count) : INFINITY;
    struct interval span;
    int64_t warm = 0;

    while (warm < MAX(count / 2, 1) && step_spans_next(&reader, &span) &&
           (span.start < start_up_end || (double)(span.end - span.start) > limit))
        warm++;
    return warm;
}

/* A histogram's median is too coarse to compare two runs by. */
static struct estimate estimate_steady(const struct steps *steps, const struct step_spans *spans)
{
    struct time_log_reader reader = {.log = &spans->log};
    uint64_t share = (uint64_t)((double)UINT32_MAX * MEASURED_MAX / (double)steps->steady_count);
    ARRAY(double) durations = {0};
    struct interval span;

    for (int64_t i = -steps->warm_up_count;
         i < steps->steady_count && step_spans_next(&reader, &span); i++) {
        if (i >= 0 && (uint32_t)map_mix(1, (uint64_t)i) <= share)
            ARRAY_PUSH(durations, (double)(span.end - span.start));
    }
    struct estimate median = estimate_median(durations.at, durations.count);
    free(durations.at);
    return median;
}

static void measure_steady(struct steps *steps, const struct step_spans *spans)
{
    struct histogram durations =
        gather(spans, steps->warm_up_count, steps->warm_up_count + steps->steady_count, 0);

    if (durations.count > 0) {
        struct estimate median = estimate_steady(steps, spans);
        steps->median = (int64_t)median.value;
        steps->median_error = median.error;
        steps->deviation = (int64_t)histogram_deviation(&durations);
        steps->min = durations.min;
        steps->max = durations.max;
        steps->steady_time = durations.total;
    }
    histogram_free(&durations);
}

static void list_steps(struct steps *steps, const struct step_spans *spans, int64_t number_offset)
{
    struct time_log_reader reader = {.log = &spans->log};
    int64_t steady_end = steps->warm_up_count + steps->steady_count;
    double limit = slow_limit(spans, steps->warm_up_count, steady_end);
    struct step step = {0};

    for (int64_t i = 0; step_spans_next(&reader, &step.span); i++) {
        int64_t duration = step.span.end - step.span.start;
        step.number = number_offset + i + 1;
        step.is_warm_up = i < steps->warm_up_count;
        step.is_stub = i >= steady_end;
        step.is_slow = step_is_steady(&step) && (double)duration > limit;
        if (step.is_slow && duration == steps->max && !steps->slowest.step.number)
            steps->slowest.step = step;
        steps->slow_count += step.is_slow;
        if (i < STEPS_LISTED_MAX)
            ARRAY_PUSH(steps->list, step);
    }
}

static struct interval find_judged(const struct steps *steps, const struct step_spans *spans,
                                   const struct step_setting *setting)
{
    struct interval trace = setting->trace, judged = trace;
    int64_t warm = steps->warm_up_count;

    judged.start = setting->lacks_start ? trace.start : MAX(trace.start, setting->start_up_end);
    if (steps->steady_count == 0) {
        judged.start = MAX(judged.start, warm ? span_between(spans, 1, warm).end : 0);
        if ((double)(judged.end - judged.start) < JUDGED_SHARE * (double)(trace.end - trace.start))
            judged.start = judged.end;
        return judged;
    }
    struct interval steady = span_between(spans, warm + 1, warm + steps->steady_count);
    double tail = (double)(trace.end - steady.end);
    judged.start = setting->has_other_phase ? MIN(judged.start, steady.start) : steady.start;
    if (tail <= fmax(TAIL_STEPS * (double)steps->median, TAIL_SHARE * (double)steps->steady_time))
        judged.end = steady.end;
    else if (warm == 0 && (double)(steady.start - trace.start) < HEAD_SHARE * (double)steps->median)
        judged.start = trace.start;
    return judged;
}

void step_list_make(struct steps *steps, const struct step_spans *spans,
                    const struct step_setting *setting)
{
    steps->count = spans->count;
    steps->ends_in_stub = steps->origin.source == STEPS_ANNOTATED && step_spans_end_in_stub(spans);
    int64_t whole = steps->count - steps->ends_in_stub;
    steps->warm_up_count =
        setting->lacks_start ? 0 : count_warm_up(spans, whole, setting->start_up_end);
    steps->steady_count = whole - steps->warm_up_count;
    measure_steady(steps, spans);
    list_steps(steps, spans, setting->number_offset);
    steps->judged = find_judged(steps, spans, setting);
}
