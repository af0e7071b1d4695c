#include "live/history.h"

#include <math.h>

struct history history_new(int64_t step, bool rolls)
{
    return (struct history){
        .rolls = rolls, .step = step, .first = INT64_MAX, .last = -1, .changed = INT64_MAX};
}

void history_free(struct history *history)
{
    FOR_EACH(strip, history->strips)
        free(*strip);
    free((void *)history->strips.at);
}

static void empty(struct strip *strip)
{
    for (size_t i = 0; i < HISTORY_SLOTS; i++)
        strip->cells[i] = NAN;
}

struct strip *history_add_strip(struct history *history, bool flags)
{
    struct strip *strip = memory_new(sizeof *strip);

    empty(strip);
    strip->flags = flags;
    ARRAY_PUSH(history->strips, strip);
    return strip;
}

static float combine(const struct strip *strip, float so_far, float value, int64_t count)
{
    if (count == 1)
        return value;
    return strip->flags ? (float)((int)so_far | (int)value)
                        : so_far + (value - so_far) / (float)count;
}

float strip_read(const struct strip *strip, int64_t slot, int64_t count)
{
    int64_t oldest = MAX(strip->last - HISTORY_SLOTS + 1, 0), known = 0;
    float result = NAN;

    for (int64_t at = MAX(slot, oldest); at < slot + count && at <= strip->last; at++) {
        float cell = strip->cells[at % HISTORY_SLOTS];
        if (!isnan(cell))
            result = combine(strip, result, cell, ++known);
    }
    return result;
}

static void coarsen(struct history *history)
{
    FOR_EACH(each, history->strips) {
        struct strip *strip = *each, fine = *strip;
        empty(strip);
        strip->last /= 2;
        for (int64_t slot = history->first / 2; slot <= strip->last; slot++)
            strip->cells[slot % HISTORY_SLOTS] = strip_read(&fine, 2 * slot, 2);
        strip->count *= 1 + fine.last % 2;
    }
    history->step *= 2;
    history->changed = history->first /= 2;
    history->last /= 2;
}

static void fill_up_to(struct strip *strip, int64_t slot, float value, bool joined)
{
    float before = strip->cells[strip->last % HISTORY_SLOTS];
    float slope = strip->flags ? 0 : (value - before) / (float)(slot - strip->last);

    for (int64_t at = MAX(strip->last + 1, slot - HISTORY_SLOTS + 1); at < slot; at++)
        strip->cells[at % HISTORY_SLOTS] =
            joined ? before + slope * (float)(at - strip->last) : NAN;
}

void history_add(struct history *history, struct strip *strip, int64_t time, float value,
                 bool joined)
{
    int64_t slot = time / history->step;

    for (; !history->rolls && MAX(history->last, slot) - MIN(history->first, slot) >= HISTORY_SLOTS;
         slot /= 2)
        coarsen(history);
    history->last = MAX(history->last, slot);
    history->first = MAX(MIN(history->first, slot), history->last - HISTORY_SLOTS + 1);
    history->changed = MIN(history->changed, joined ? MIN(strip->last + 1, slot) : slot);
    if (slot > strip->last) {
        if (strip->count > 0)
            fill_up_to(strip, slot, value, joined);
        strip->last = slot;
        strip->count = 0;
    }
    float *cell = &strip->cells[slot % HISTORY_SLOTS];
    *cell = combine(strip, *cell, value, ++strip->count);
}
