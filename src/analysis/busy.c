#include "analysis/busy.h"

#include "analysis/tally.h"

static void keep_stretch(struct busy *busy, struct interval work, int64_t *allowance)
{
    if (busy->rough)
        return;
    if (busy->in_file && work.start <= busy->until[WORK_COPY]) {
        struct interval *last = &busy->stretches.at[busy->stretches.count - 1];
        last->end = MAX(last->end, work.end);
    } else if (--*allowance >= 0) {
        ARRAY_PUSH(busy->stretches, work);
    } else {
        busy->rough = true;
    }
}

static void fit_curve(struct busy_curve *curve, int64_t from, int64_t until)
{
    struct busy_curve fitted = {.shift = curve->shift};

    while ((until >> fitted.shift) - (from >> fitted.shift) >= BUSY_BINS)
        fitted.shift++;
    fitted.first = from >> fitted.shift;
    for (int64_t i = 0; i < BUSY_BINS; i++) {
        if (curve->covered[i])
            fitted.covered[((curve->first + i) >> (fitted.shift - curve->shift)) - fitted.first] +=
                curve->covered[i];
    }
    *curve = fitted;
}

static void add_to_curve(struct busy *busy, struct interval work)
{
    struct busy_curve *curve =
        busy->curve ? busy->curve : (busy->curve = memory_new(sizeof *curve));

    if (busy->first >> curve->shift < curve->first ||
        (busy->last >> curve->shift) - curve->first >= BUSY_BINS)
        fit_curve(curve, busy->first, busy->last);
    for (int64_t at = work.start, next; at < work.end; at = next) {
        int64_t *covered = &curve->covered[(at >> curve->shift) - curve->first];
        next = MIN(((at >> curve->shift) + 1) << curve->shift, work.end);
        *covered = MIN(*covered + next - at, INT64_C(1) << curve->shift);
    }
}

void busy_add(struct busy *busy, enum work_kind kind, struct interval work, int64_t *allowance)
{
    keep_stretch(busy, work, allowance);
    busy->files += !busy->in_file;
    busy->in_file = true;
    busy->first = busy->count++ ? MIN(busy->first, work.start) : work.start;
    busy->last = MAX(busy->last, work.end);
    add_to_curve(busy, (struct interval){MAX(work.start, busy->until[WORK_COPY]), work.end});
    for (int level = (int)kind; level < WORK_KINDS; level++) {
        tally_grow(&busy->covered[level], MAX(work.end - MAX(work.start, busy->until[level]), 0));
        busy->until[level] = MAX(busy->until[level], work.end);
    }
}

void busy_end_file(struct busy *busy)
{
    busy->in_file = false;
    for (int level = 0; level < WORK_KINDS; level++)
        busy->until[level] = 0;
}

static int compare_starts(const void *a, const void *b)
{
    int64_t x = ((const struct interval *)a)->start, y = ((const struct interval *)b)->start;
    return (x > y) - (x < y);
}

static int64_t union_of_stretches(struct busy *busy)
{
    int64_t total = 0, until = 0;

    qsort(busy->stretches.at, busy->stretches.count, sizeof(struct interval), compare_starts);
    FOR_EACH(stretch, busy->stretches) {
        total += MAX(stretch->end - MAX(stretch->start, until), 0);
        until = MAX(until, stretch->end);
    }
    return total;
}

void busy_finish(struct busy *busy)
{
    int64_t sum = busy->covered[WORK_COPY], left;

    busy->rough &= busy->files > 1;
    left = busy->total = busy->files > 1 && !busy->rough ? union_of_stretches(busy)
                                                         : MIN(sum, busy->last - busy->first);
    /* What files cover twice is taken from each kind in proportion. */
    for (int level = WORK_KINDS - 1; level > 0 && sum > 0; level--) {
        double part = (double)(busy->covered[level] - busy->covered[level - 1]);
        left -= busy->exposed[level] =
            (int64_t)(part * ((double)busy->total / (double)sum) * (1 - 1e-15) + 0.5);
    }
    busy->exposed[WORK_COMPUTE] = left;
}

void busy_play(const struct busy *busy, int device, struct sink *sink)
{
    const struct busy_curve *curve = busy->curve;
    int64_t times[BUSY_BINS], values[BUSY_BINS];
    struct samples samples = {device, true, 1, {METRIC_UTIL}, 0, times, values};

    for (int64_t bin = curve->first; bin <= busy->last >> curve->shift; bin++, samples.rows++) {
        int64_t from = MAX(bin << curve->shift, busy->first),
                until = MIN((bin + 1) << curve->shift, busy->last);
        double share = (double)curve->covered[bin - curve->first] / (double)MAX(until - from, 1);
        times[samples.rows] = from + (until - from) / 2;
        values[samples.rows] = metric_store(METRIC_UTIL, 100 * MIN(share, 1));
    }
    sink_samples(sink, &samples);
}

void busy_free(struct busy *busy)
{
    free(busy->stretches.at);
    free(busy->curve);
}
