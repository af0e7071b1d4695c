#include "live/history.h"

#include <math.h>

struct history history_new(int64_t step, bool rolls)
{
    return (struct history){
        .rolls = rolls, .step = step, .first = INT64_MAX, .last = -1, .changed = INT64_MAX};
}

void history_free(struct history *history)
{
    FOR_EACH(series, history->series)
        free(*series);
    free((void *)history->series.at);
}

static void empty(struct history_series *series)
{
    for (size_t i = 0; i < HISTORY_SLOTS; i++)
        series->cells[i] = NAN;
}

struct history_series *history_add_series(struct history *history, bool flags)
{
    struct history_series *series = memory_new(sizeof *series);

    empty(series);
    series->flags = flags;
    ARRAY_PUSH(history->series, series);
    return series;
}

static float combine(const struct history_series *series, float so_far, float value, int64_t count)
{
    if (count == 1)
        return value;
    return series->flags ? (float)((int)so_far | (int)value)
                         : so_far + (value - so_far) / (float)count;
}

float history_series_read(const struct history_series *series, int64_t slot, int64_t count)
{
    int64_t oldest = MAX(series->last - HISTORY_SLOTS + 1, 0), known = 0;
    float result = NAN;

    for (int64_t at = MAX(slot, oldest); at < slot + count && at <= series->last; at++) {
        float cell = series->cells[at % HISTORY_SLOTS];
        if (!isnan(cell))
            result = combine(series, result, cell, ++known);
    }
    return result;
}

static void coarsen(struct history *history)
{
    FOR_EACH(each, history->series) {
        struct history_series *series = *each, fine = *series;
        empty(series);
        series->last /= 2;
        for (int64_t slot = history->first / 2; slot <= series->last; slot++)
            series->cells[slot % HISTORY_SLOTS] = history_series_read(&fine, 2 * slot, 2);
        series->count *= 1 + fine.last % 2;
    }
    history->step *= 2;
    history->changed = history->first /= 2;
    history->last /= 2;
}

static void fill_up_to(struct history_series *series, int64_t slot, float value, bool joined)
{
    float before = series->cells[series->last % HISTORY_SLOTS];
    float slope = series->flags ? 0 : (value - before) / (float)(slot - series->last);

    for (int64_t at = MAX(series->last + 1, slot - HISTORY_SLOTS + 1); at < slot; at++)
        series->cells[at % HISTORY_SLOTS] =
            joined ? before + slope * (float)(at - series->last) : NAN;
}

void history_add(struct history *history, struct history_series *series, int64_t time, float value,
                 bool joined)
{
    int64_t slot = time / history->step;

    for (; !history->rolls && MAX(history->last, slot) - MIN(history->first, slot) >= HISTORY_SLOTS;
         slot /= 2)
        coarsen(history);
    history->last = MAX(history->last, slot);
    history->first = MAX(MIN(history->first, slot), history->last - HISTORY_SLOTS + 1);
    history->changed = MIN(history->changed, joined ? MIN(series->last + 1, slot) : slot);
    if (slot > series->last) {
        if (series->count > 0)
            fill_up_to(series, slot, value, joined);
        series->last = slot;
        series->count = 0;
    }
    float *cell = &series->cells[slot % HISTORY_SLOTS];
    *cell = combine(series, *cell, value, ++series->count);
}
