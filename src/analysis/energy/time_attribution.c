#include "analysis/energy/time_attribution.h"

#include "analysis/stats/sums.h"
#include "base/clock.h"
#include "base/map.h"

#define GRAIN (250 * MICROSECOND)
#define CLOCKS_STAY_UP (2 * SECOND)
#define UTILISATION_TRAILS (1200 * MILLISECOND)
#define LONGEST_MEMORY (8 * SECOND) /* no sensor's reading depends on an earlier time */
#define SMALLEST_LOAD 0.001         /* of all work */

double curve_at(struct curve *curve, int64_t time)
{
    const struct knot *knots = curve->knots.at;
    size_t low = curve->hint, high = low + 1, count = curve->knots.count;

    if (count == 0 || time <= knots[0].time)
        return 0;
    if (time >= knots[count - 1].time)
        return knots[count - 1].seconds;
    for (size_t step = 1; knots[low].time > time; step *= 2)
        high = low, low -= MIN(step, low);
    for (size_t step = 1; knots[high].time <= time; step *= 2)
        low = high, high = MIN(high + step, count - 1);
    for (size_t middle; (middle = (low + high) / 2) > low;)
        *(knots[middle].time <= time ? &low : &high) = middle;
    curve->hint = low;
    return knots[low].seconds + (knots[high].seconds - knots[low].seconds) *
                                    (double)(time - knots[low].time) /
                                    (double)(knots[high].time - knots[low].time);
}

static void add_knot(struct curve *curve, struct knot knot)
{
    size_t count = curve->knots.count;

    if (count >= 2 && (knot.time - curve->knots.at[count - 2].time < GRAIN ||
                       knot.time == curve->knots.at[count - 1].time))
        curve->knots.count--;
    ARRAY_PUSH(curve->knots, knot);
}

static void extend(struct curve *curve, int64_t from, int64_t to, double seconds)
{
    double so_far = curve->knots.count ? curve->knots.at[curve->knots.count - 1].seconds : 0;

    add_knot(curve, (struct knot){from, so_far});
    add_knot(curve, (struct knot){to, so_far + seconds});
}

static void give(struct time_attribution *times, size_t load, int64_t from, int64_t to,
                 size_t sharers)
{
    double seconds = clock_seconds(to - from) / (double)sharers;

    if (to <= from)
        return;
    extend(&times->curves[load], from, to, seconds);
    times->seconds[load] += seconds;
    times->all_seconds += load == LOAD_OVERLAP ? 0 : seconds;
    times->overlapped[load] += sharers > 1 ? seconds : 0;
}

/* A trace may cover only a few steps of a long job. The time before or after it is taken for
 * idleness only if the readings there look idle. */
static bool looks_idle(const struct fit_input *input, struct interval side)
{
    double count = 0, busy = 0, watts = 0, traced_count = 0, traced_watts = 0;

    FOR_EACH(reading, input->readings) {
        bool beside = reading->time >= side.start && reading->time < side.end;
        bool within = reading->time > input->traced.start && reading->time < input->traced.end;
        count += beside;
        busy += beside && reading->busy;
        watts += beside ? reading->watts : 0;
        traced_count += within;
        traced_watts += within ? reading->watts : 0;
    }
    return count > 0 && busy <= count / 4 && watts * traced_count <= 0.95 * traced_watts * count;
}

static struct interval find_known(const struct fit_input *input)
{
    struct interval known = input->traced, before = {0, known.start},
                    after = {known.end + UTILISATION_TRAILS, TIME_MAX};
    bool ends_soon = input->last_poll.time < after.start;

    known.start = looks_idle(input, before) ? 0 : known.start;
    known.end = input->cut_at                                             ? input->cut_at
                : looks_idle(input, after) || (ends_soon && !known.start) ? TIME_MAX
                                                                          : known.end;
    return known;
}

static void find_spans(struct time_attribution *times, const struct fit_input *input,
                       struct interval known, int64_t longest_wait)
{
    struct interval span = {0};

    for (size_t i = 0; i < input->readings.count; i++) {
        const struct power_reading *reading = &input->readings.at[i],
                                   *next = i + 1 < input->readings.count ? reading + 1
                                                                         : &input->last_poll;
        bool joined =
            next->time - reading->time <= longest_wait &&
            (!input->stride || next->time >> FIT_BLOCK_SHIFT == reading->time >> FIT_BLOCK_SHIFT);
        if (reading->time >= known.start && reading->time <= known.end)
            ARRAY_PUSH(times->readings, *reading);
        span = (struct interval){span.end ? span.start : MAX(reading->time, known.start),
                                 MIN(joined ? next->time : reading->time, known.end)};
        if (joined && next != &input->last_poll)
            continue;
        if (span.end > span.start)
            ARRAY_PUSH(times->spans, span);
        span.end = 0;
    }
}

static int compare_starts(const void *a, const void *b)
{
    int64_t x = ((const struct attributed_operation *)a)->operation.start,
            y = ((const struct attributed_operation *)b)->operation.start;
    return (x > y) - (x < y);
}

/* An operation that crosses a gap in the readings becomes several, which puts them out of order. */
static void clip_operations(struct time_attribution *times, const struct fit_input *input)
{
    size_t first = 0;

    FOR_EACH(operation, input->operations) {
        while (first < times->spans.count && times->spans.at[first].end <= operation->start)
            first++;
        for (size_t i = first; i < times->spans.count && times->spans.at[i].start < operation->end;
             i++) {
            struct attributed_operation each = {.operation = *operation};
            each.operation.start = MAX(operation->start, times->spans.at[i].start);
            each.operation.end = MIN(operation->end, times->spans.at[i].end);
            ARRAY_PUSH(times->operations, each);
        }
    }
    if (times->spans.count > 1)
        qsort(times->operations.at, times->operations.count, sizeof *times->operations.at,
              compare_starts);
}

/* The names that took longest become a load each. The map holds a name's time, and once it has been
 * chosen, minus its load. */
static void choose_loads(struct time_attribution *times)
{
    struct map names = {0};
    int64_t total = 0;

    FOR_EACH(each, times->operations) {
        add_saturating(map_get_or_add(&names, each->operation.name),
                       each->operation.end - each->operation.start);
        add_saturating(&total, each->operation.end - each->operation.start);
    }
    for (times->loads = LOAD_FIRST_NAME; times->loads < UNKNOWNS_MAX; times->loads++) {
        uint64_t key, longest = 0;
        int64_t time, most = 0;
        for (size_t cursor = 0; map_next(&names, &cursor, &key, &time);) {
            longest = time > most ? key : longest;
            most = MAX(most, time);
        }
        if ((double)most <= SMALLEST_LOAD * (double)total)
            break;
        *map_get_or_add(&names, longest) = -(int64_t)times->loads;
    }
    FOR_EACH(each, times->operations) {
        int64_t value = *map_get_or_add(&names, each->operation.name);
        each->load = value < 0 ? (uint32_t)-value : LOAD_SMALL;
    }
    map_free(&names);
}

static void give_gap(struct time_attribution *times, struct interval gap, struct interval span)
{
    int64_t settled = gap.start == span.start ? gap.start : gap.start + CLOCKS_STAY_UP,
            woken = gap.end == span.end ? gap.end : gap.end - CLOCKS_STAY_UP;

    if (settled >= woken)
        settled = woken = gap.end;
    give(times, LOAD_IDLE, gap.start, settled, 1);
    give(times, LOAD_RESTING, settled, woken, 1);
    give(times, LOAD_IDLE, woken, gap.end, 1);
}

/* Divides the span's time, from the operation `next` on. Returns the next span's first operation.
 */
static struct attributed_operation *sweep(struct time_attribution *times, struct interval span,
                                          struct attributed_operation *next)
{
    enum { AT_ONCE_MAX = 256 };
    struct attributed_operation *running[AT_ONCE_MAX];
    const struct attributed_operation *end = times->operations.at + times->operations.count;
    size_t count = 0;

    for (int64_t now = span.start, until; now < span.end; now = until) {
        for (; next < end && next->operation.start <= now; next++) {
            if (count < AT_ONCE_MAX)
                running[count++] = next;
        }
        until = next < end ? MIN(next->operation.start, span.end) : span.end;
        for (size_t i = 0; i < count; i++)
            until = MIN(until, running[i]->operation.end);
        if (count == 0)
            give_gap(times, (struct interval){now, until}, span);
        if (count > 1)
            give(times, LOAD_OVERLAP, now, until, 1);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            float seconds = (float)(clock_seconds(until - now) / (double)count);
            give(times, running[i]->load, now, until, count);
            running[i]->seconds += seconds;
            running[i]->overlapped += count > 1 ? seconds : 0;
            if (running[i]->operation.end > until)
                running[kept++] = running[i];
        }
        count = kept;
    }
    return next;
}

void time_attribution_make(struct time_attribution *times, const struct fit_input *input,
                           int64_t longest_wait)
{
    struct interval known = find_known(input);

    *times = (struct time_attribution){0};
    ARRAY_RESERVE(times->operations, input->operations.count);
    find_spans(times, input, known, longest_wait);
    clip_operations(times, input);
    choose_loads(times);
    /* The first readings average over a time before the first poll. */
    if (known.start == 0 && times->spans.count > 0) {
        int64_t start = times->spans.at[0].start;
        bool rested = input->traced.start - start > CLOCKS_STAY_UP;
        extend(&times->curves[rested ? LOAD_RESTING : LOAD_IDLE], start - LONGEST_MEMORY, start,
               clock_seconds(LONGEST_MEMORY));
    }
    struct attributed_operation *next = times->operations.at;
    FOR_EACH(span, times->spans)
        next = sweep(times, *span, next);
}

void time_attribution_free(struct time_attribution *times)
{
    for (size_t load = 0; load < UNKNOWNS_MAX; load++)
        free(times->curves[load].knots.at);
    free(times->operations.at);
    free(times->spans.at);
    free(times->readings.at);
}
