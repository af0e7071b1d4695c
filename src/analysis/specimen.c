#include "analysis/specimen.h"

#include "base/clock.h"

/* A value that has stood this long has been measured again, on any sensor. */
#define SURELY_FRESH (250 * MILLISECOND)
#define MARGIN (10 * SECOND)

enum { READINGS_MAX = 1 << 20, PIECES_MAX = 1 << 20, WAIT_US_MAX = (1 << 30) - 1 };

struct specimen *specimens_reach(struct specimens *specimens, int device)
{
    ARRAY_REACH(specimens->by_device, device);
    return &specimens->by_device.at[device];
}

/* Whether a kept block lies in this span. The first with work always is one. */
static bool is_kept(const struct specimen *specimen, int64_t from, int64_t to)
{
    int64_t anchor = specimen->anchor >> BLOCK_SHIFT;
    int64_t to_next = (anchor - (from >> BLOCK_SHIFT)) & specimen->stride;

    return (from >> BLOCK_SHIFT) + to_next <= to >> BLOCK_SHIFT;
}

static void sift(struct specimens *specimens, struct specimen *specimen, struct interval wanted)
{
    size_t readings = 0, pieces = 0;

    FOR_EACH(reading, specimen->readings) {
        bool recent = reading->time > specimen->last_poll.time - MARGIN;
        if (is_kept(specimen, reading->time, reading->time) &&
            (recent || (reading->time >= wanted.start && reading->time <= wanted.end)))
            specimen->readings.at[readings++] = *reading;
    }
    FOR_EACH(piece, specimen->pieces) {
        if (is_kept(specimen, piece->start, piece->end))
            specimen->pieces.at[pieces++] = *piece;
    }
    specimens->readings -= specimen->readings.count - readings;
    specimens->pieces -= specimen->pieces.count - pieces;
    specimen->readings.count = readings;
    specimen->pieces.count = pieces;
}

void specimens_clear(struct specimens *specimens, struct specimen *specimen)
{
    specimens->readings -= specimen->readings.count;
    specimens->pieces -= specimen->pieces.count;
    free(specimen->readings.at);
    free(specimen->pieces.at);
    *specimen = (struct specimen){0};
}

/* Halves the largest. One that is too much even in a single block is cut short there. */
static void thin(struct specimens *specimens)
{
    struct specimen *largest = specimens->by_device.at;

    FOR_EACH(specimen, specimens->by_device) {
        if (specimen->pieces.count + specimen->readings.count >
            largest->pieces.count + largest->readings.count)
            largest = specimen;
    }
    if (largest->traced.end &&
        largest->stride < (largest->traced.end - largest->traced.start) >> BLOCK_SHIFT) {
        largest->stride = 2 * largest->stride + 1;
        sift(specimens, largest, (struct interval){0, TIME_MAX});
    } else if (largest->pieces.count > largest->readings.count) {
        specimens->pieces -= largest->pieces.count - largest->pieces.count / 2;
        largest->pieces.count /= 2;
        largest->cut_at = largest->pieces.at[largest->pieces.count].start;
    } else {
        specimens->readings -= largest->readings.count - largest->readings.count / 2;
        largest->readings.count /= 2;
    }
}

static void make_room_for_readings(struct specimens *specimens, struct interval traced)
{
    FOR_EACH(specimen, specimens->by_device)
        sift(specimens, specimen, (struct interval){traced.start - MARGIN, traced.end + MARGIN});
    while (specimens->readings > READINGS_MAX / 4 * 3)
        thin(specimens);
}

static void add_poll(struct specimens *specimens, struct specimen *specimen, int64_t time,
                     float watts)
{
    struct power_reading last = specimen->last_poll;
    bool changed = last.time && watts != last.watts;
    int64_t wait = changed ? time - last.time : SURELY_FRESH;

    specimen->last_poll = (struct power_reading){
        time, watts, (uint32_t)MIN(wait / MICROSECOND, WAIT_US_MAX) & WAIT_US_MAX, specimen->busy};
    if (!changed && time - specimen->last_fresh < SURELY_FRESH)
        return;
    specimen->last_fresh = time;
    if (!is_kept(specimen, time, time))
        return;
    ARRAY_PUSH(specimen->readings, specimen->last_poll);
    specimens->readings++;
}

void specimens_add_samples(struct specimens *specimens, const struct samples *samples,
                           struct interval traced)
{
    int power = samples_column(samples, METRIC_POWER), use = samples_column(samples, METRIC_UTIL);
    struct specimen *specimen = specimens_reach(specimens, samples->device);

    for (size_t row = 0; row < samples->rows && (power >= 0 || use >= 0); row++) {
        const int64_t *value = samples->value + row * samples->width;
        if (use >= 0 && value[use] != UNKNOWN)
            specimen->busy = value[use] > 0;
        if (power >= 0 && value[power] >= 0 && samples->time[row] > specimen->last_poll.time)
            add_poll(specimens, specimen, samples->time[row], (float)value[power] / 1000);
    }
    if (specimens->readings > READINGS_MAX)
        make_room_for_readings(specimens, traced);
}

void specimens_add_piece(struct specimens *specimens, int device, struct piece piece)
{
    struct specimen *specimen = specimens_reach(specimens, device);

    if (specimen->traced.end == 0)
        specimen->anchor = specimen->traced.start = piece.start;
    specimen->traced.start = MIN(specimen->traced.start, piece.start);
    specimen->traced.end = MAX(specimen->traced.end, piece.end);
    if (!is_kept(specimen, piece.start, piece.end) ||
        (specimen->cut_at && piece.start >= specimen->cut_at))
        return;
    ARRAY_PUSH(specimen->pieces, piece);
    if (++specimens->pieces > PIECES_MAX)
        thin(specimens);
}

void specimens_move_work(struct specimens *specimens, int from, int to)
{
    specimens_reach(specimens, MAX(from, to));
    struct specimen *worker = &specimens->by_device.at[from],
                    *sampled = &specimens->by_device.at[to];

    worker->readings = sampled->readings;
    worker->last_poll = sampled->last_poll;
    *sampled = *worker;
    *worker = (struct specimen){0};
    sift(specimens, sampled, (struct interval){0, TIME_MAX});
}

void specimens_free(struct specimens *specimens)
{
    FOR_EACH(specimen, specimens->by_device)
        specimens_clear(specimens, specimen);
    free(specimens->by_device.at);
}
