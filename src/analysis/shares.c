#include "analysis/shares.h"

#include "analysis/tally.h"
#include "base/clock.h"
#include "base/map.h"

#define GRAIN (250 * MICROSECOND)
#define CLOCKS_STAY_UP (2 * SECOND)
#define UTILISATION_TRAILS (1200 * MILLISECOND)
#define LONGEST_MEMORY (8 * SECOND) /* of any sensor */
#define SMALLEST_KIND 0.001         /* of all work */

double curve_at(struct curve *curve, int64_t time)
{
    const struct knot *knots = curve->knots.at;
    size_t low = curve->finger, high = low + 1, count = curve->knots.count;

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
    curve->finger = low;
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

static void give(struct shares *shares, size_t kind, int64_t from, int64_t to, size_t sharers)
{
    double seconds = clock_seconds(to - from) / (double)sharers;

    if (to <= from)
        return;
    extend(&shares->curves[kind], from, to, seconds);
    shares->seconds[kind] += seconds;
    shares->all_seconds += kind == SHARE_OVERLAP ? 0 : seconds;
    shares->overlapped[kind] += sharers > 1 ? seconds : 0;
}

/* A trace may be of a few steps in a long job. What lies beside it is taken for idleness only if it
 * looks so. */
static bool looks_idle(const struct specimen *specimen, struct interval side)
{
    double count = 0, busy = 0, watts = 0, traced_count = 0, traced_watts = 0;

    FOR_EACH(reading, specimen->readings) {
        bool beside = reading->time >= side.start && reading->time < side.end;
        bool within =
            reading->time > specimen->traced.start && reading->time < specimen->traced.end;
        count += beside;
        busy += beside && reading->busy;
        watts += beside ? reading->watts : 0;
        traced_count += within;
        traced_watts += within ? reading->watts : 0;
    }
    return count > 0 && busy <= count / 4 && watts * traced_count <= 0.95 * traced_watts * count;
}

static struct interval find_known(const struct specimen *specimen)
{
    struct interval known = specimen->traced, before = {0, known.start},
                    after = {known.end + UTILISATION_TRAILS, TIME_MAX};
    bool ends_soon = specimen->last_poll.time < after.start;

    known.start = looks_idle(specimen, before) ? 0 : known.start;
    known.end = specimen->cut_at                                             ? specimen->cut_at
                : looks_idle(specimen, after) || (ends_soon && !known.start) ? TIME_MAX
                                                                             : known.end;
    return known;
}

static void find_spans(struct shares *shares, const struct specimen *specimen,
                       struct interval known, int64_t longest_wait)
{
    struct interval span = {0};

    for (size_t i = 0; i < specimen->readings.count; i++) {
        const struct power_reading *reading = &specimen->readings.at[i],
                                   *next = i + 1 < specimen->readings.count ? reading + 1
                                                                            : &specimen->last_poll;
        bool joined =
            next->time - reading->time <= longest_wait &&
            (!specimen->stride || next->time >> BLOCK_SHIFT == reading->time >> BLOCK_SHIFT);
        if (reading->time >= known.start && reading->time <= known.end)
            ARRAY_PUSH(shares->readings, *reading);
        span = (struct interval){span.end ? span.start : MAX(reading->time, known.start),
                                 MIN(joined ? next->time : reading->time, known.end)};
        if (joined && next != &specimen->last_poll)
            continue;
        if (span.end > span.start)
            ARRAY_PUSH(shares->spans, span);
        span.end = 0;
    }
}

static int compare_starts(const void *a, const void *b)
{
    int64_t x = ((const struct piece *)a)->start, y = ((const struct piece *)b)->start;
    return (x > y) - (x < y);
}

/* A share begins with its piece, so one comparison serves for both. */
static void sort_by_start(void *items, size_t count, size_t size)
{
    for (size_t i = 1; i < count; i++) {
        if (compare_starts((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare_starts);
            return;
        }
    }
}

static void clip_pieces(struct shares *shares, struct specimen *specimen)
{
    size_t first = 0;

    sort_by_start(specimen->pieces.at, specimen->pieces.count, sizeof(struct piece));
    FOR_EACH(piece, specimen->pieces) {
        while (first < shares->spans.count && shares->spans.at[first].end <= piece->start)
            first++;
        for (size_t i = first; i < shares->spans.count && shares->spans.at[i].start < piece->end;
             i++) {
            struct share share = {.piece = *piece};
            share.piece.start = MAX(piece->start, shares->spans.at[i].start);
            share.piece.end = MIN(piece->end, shares->spans.at[i].end);
            ARRAY_PUSH(shares->list, share);
        }
    }
    sort_by_start(shares->list.at, shares->list.count, sizeof(struct share));
}

static uint64_t row_key(const struct piece *piece)
{
    return map_key((int32_t)piece->is_transfer, (int32_t)piece->row);
}

/* The rows that took longest get a kind each. The map has a row's time, and then minus its kind. */
static void choose_kinds(struct shares *shares)
{
    struct map rows = {0};
    int64_t total = 0;

    FOR_EACH(share, shares->list) {
        tally_grow(map_reach(&rows, row_key(&share->piece)), share->piece.end - share->piece.start);
        tally_grow(&total, share->piece.end - share->piece.start);
    }
    for (shares->kinds = SHARE_FIRST_ROW; shares->kinds < UNKNOWNS_MAX; shares->kinds++) {
        uint64_t key, longest = 0;
        int64_t time, most = 0;
        for (size_t cursor = 0; map_next(&rows, &cursor, &key, &time);) {
            longest = time > most ? key : longest;
            most = MAX(most, time);
        }
        if ((double)most <= SMALLEST_KIND * (double)total)
            break;
        *map_reach(&rows, longest) = -(int64_t)shares->kinds;
    }
    FOR_EACH(share, shares->list) {
        int64_t value = *map_reach(&rows, row_key(&share->piece));
        share->kind = value < 0 ? (uint32_t)-value : SHARE_SMALL;
    }
    map_free(&rows);
}

static void give_gap(struct shares *shares, struct interval gap, struct interval span)
{
    int64_t settled = gap.start == span.start ? gap.start : gap.start + CLOCKS_STAY_UP,
            woken = gap.end == span.end ? gap.end : gap.end - CLOCKS_STAY_UP;

    if (settled >= woken)
        settled = woken = gap.end;
    give(shares, SHARE_IDLE, gap.start, settled, 1);
    give(shares, SHARE_RESTING, settled, woken, 1);
    give(shares, SHARE_IDLE, woken, gap.end, 1);
}

/* Returns the first share of the next span. */
static struct share *sweep(struct shares *shares, struct interval span, struct share *next)
{
    enum { AT_ONCE_MAX = 256 };
    struct share *running[AT_ONCE_MAX];
    const struct share *end = shares->list.at + shares->list.count;
    size_t count = 0;

    for (int64_t now = span.start, until; now < span.end; now = until) {
        for (; next < end && next->piece.start <= now; next++) {
            if (count < AT_ONCE_MAX)
                running[count++] = next;
        }
        until = next < end ? MIN(next->piece.start, span.end) : span.end;
        for (size_t i = 0; i < count; i++)
            until = MIN(until, running[i]->piece.end);
        if (count == 0)
            give_gap(shares, (struct interval){now, until}, span);
        if (count > 1)
            give(shares, SHARE_OVERLAP, now, until, 1);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            float seconds = (float)(clock_seconds(until - now) / (double)count);
            give(shares, running[i]->kind, now, until, count);
            running[i]->seconds += seconds;
            running[i]->overlapped += count > 1 ? seconds : 0;
            if (running[i]->piece.end > until)
                running[kept++] = running[i];
        }
        count = kept;
    }
    return next;
}

void shares_make(struct shares *shares, struct specimen *specimen, int64_t longest_wait)
{
    struct interval known = find_known(specimen);

    *shares = (struct shares){0};
    ARRAY_RESERVE(shares->list, specimen->pieces.count);
    find_spans(shares, specimen, known, longest_wait);
    clip_pieces(shares, specimen);
    choose_kinds(shares);
    /* The first readings remember a time before the first poll. */
    if (known.start == 0 && shares->spans.count > 0) {
        int64_t start = shares->spans.at[0].start;
        bool rested = specimen->traced.start - start > CLOCKS_STAY_UP;
        extend(&shares->curves[rested ? SHARE_RESTING : SHARE_IDLE], start - LONGEST_MEMORY, start,
               clock_seconds(LONGEST_MEMORY));
    }
    struct share *next = shares->list.at;
    FOR_EACH(span, shares->spans)
        next = sweep(shares, *span, next);
}

void shares_free(struct shares *shares)
{
    for (size_t kind = 0; kind < UNKNOWNS_MAX; kind++)
        free(shares->curves[kind].knots.at);
    free(shares->list.at);
    free(shares->spans.at);
    free(shares->readings.at);
}
