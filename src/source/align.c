#include "source/align.h"

#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_DRIFT_SPAN (10 * SECOND)
#define LARGEST_DRIFT 1e-3

enum { COLLECTIVES_MAX = 1024 };

/* What one collective says of the offset from one file's clock to another's. */
struct measurement {
    int64_t time;
    int64_t least, likely, most;
};

struct measurements {
    struct measurement at[COLLECTIVES_MAX];
    size_t count;
};

void clock_evidence_add(struct clock_evidence *file, const struct fact *fact)
{
    size_t count = file->collectives.count;

    if (fact->kind == FACT_JOB)
        TEXT_COPY(file->host, fact->job.host);
    if (fact->kind == FACT_COLLECTIVE && count < COLLECTIVES_MAX &&
        (count == 0 || fact->collective.number > file->collectives.at[count - 1].number))
        ARRAY_PUSH(file->collectives, fact->collective);
}

void clock_evidence_free(struct clock_evidence *file)
{
    free(file->collectives.at);
}

static void gather(const struct clock_evidence *file, const struct clock_evidence *reference,
                   struct measurements *measurements)
{
    size_t other = 0;

    measurements->count = 0;
    FOR_EACH(ours, file->collectives) {
        while (other < reference->collectives.count &&
               reference->collectives.at[other].number < ours->number)
            other++;
        const struct collective_time *theirs = &reference->collectives.at[other];
        if (other < reference->collectives.count && theirs->number == ours->number)
            measurements->at[measurements->count++] =
                (struct measurement){ours->end, theirs->start - ours->end, theirs->end - ours->end,
                                     theirs->end - ours->start};
    }
}

static bool allow_no_shift(const struct measurements *measurements)
{
    for (size_t i = 0; i < measurements->count; i++) {
        if (measurements->at[i].least > 0 || measurements->at[i].most < 0)
            return false;
    }
    return true;
}

static int compare_likely(const void *a, const void *b)
{
    return clock_compare(&((const struct measurement *)a)->likely,
                         &((const struct measurement *)b)->likely);
}

/* Reorders the measurements. */
static struct measurement median_of(struct measurement *measurements, size_t count)
{
    qsort(measurements, count, sizeof *measurements, compare_likely);
    return measurements[count / 2];
}

/* Moves the shift into what all the measurements allow, which lies between the middle two of their
 * bounds. If they allow nothing, that is where it misses them by least, and false is returned. */
static bool confine(struct clock_shift *shift, const struct measurements *measurements)
{
    int64_t bounds[2 * COLLECTIVES_MAX], least = INT64_MIN, most = INT64_MAX;

    for (size_t i = 0; i < measurements->count; i++) {
        int64_t drifted = clock_shift_at(shift, measurements->at[i].time) - shift->offset;
        bounds[2 * i] = measurements->at[i].least - drifted;
        bounds[2 * i + 1] = measurements->at[i].most - drifted;
        least = MAX(least, bounds[2 * i]);
        most = MIN(most, bounds[2 * i + 1]);
    }
    qsort(bounds, 2 * measurements->count, sizeof *bounds, clock_compare);
    shift->offset =
        MIN(MAX(shift->offset, bounds[measurements->count - 1]), bounds[measurements->count]);
    return least <= most;
}

/* A steady offset, unless the measurements rule that out. Late collectives are recorded sparsely,
 * so only the last few stand for the end. */
static struct clock_shift estimate(struct measurements *measurements)
{
    size_t third = (measurements->count + 2) / 3, tail = MIN(third, 5);
    struct measurement late = median_of(measurements->at + measurements->count - tail, tail),
                       early = median_of(measurements->at, third);
    struct measurement middle = median_of(measurements->at, measurements->count);
    struct clock_shift shift = {middle.likely, middle.time, 0};

    if (confine(&shift, measurements) || late.time - early.time < SHORTEST_DRIFT_SPAN)
        return shift;
    double drift = ((double)late.likely - (double)early.likely) / (double)(late.time - early.time);
    if (drift > -LARGEST_DRIFT && drift < LARGEST_DRIFT) {
        shift = (struct clock_shift){early.likely, early.time, drift};
        confine(&shift, measurements);
    }
    return shift;
}

/* Ranks of one host share a clock, unless their collectives prove otherwise. Returns the first file
 * that has this file's clock, which may be the file itself. */
static struct clock_evidence *find_clock(struct clock_evidence *const *files,
                                         struct clock_evidence *file,
                                         struct measurements *measurements)
{
    for (; *files != file; files++) {
        struct clock_evidence *other = *files;
        if (other->clock != other || other->run != file->run ||
            !text_equal(other->host, file->host))
            continue;
        gather(file, other, measurements);
        if (allow_no_shift(measurements))
            return other;
    }
    return file;
}

/* Narrows each of the clock's collectives to the time in which the file's rank was in it too, and
 * adds the file's later ones. */
static void pool_collectives(struct clock_evidence *clock, const struct clock_evidence *file)
{
    size_t at = 0;

    FOR_EACH(collective, file->collectives) {
        while (at < clock->collectives.count &&
               clock->collectives.at[at].number < collective->number)
            at++;
        if (at == clock->collectives.count && at < COLLECTIVES_MAX)
            ARRAY_PUSH(clock->collectives, *collective);
        if (at == clock->collectives.count ||
            clock->collectives.at[at].number != collective->number)
            continue;
        struct collective_time *pooled = &clock->collectives.at[at];
        pooled->start = MAX(pooled->start, collective->start);
        pooled->end = MIN(pooled->end, collective->end);
    }
}

/* The first file of the same run that has collectives, or else the file itself. */
static const struct clock_evidence *find_reference(struct clock_evidence *const *files,
                                                   const struct clock_evidence *file)
{
    while (*files != file && ((*files)->run != file->run || (*files)->collectives.count == 0))
        files++;
    return *files;
}

int64_t align_solve(struct clock_evidence *const *files, size_t count)
{
    struct measurements *measurements = memory_new(sizeof *measurements);
    int64_t largest = 0;

    for (size_t i = 0; i < count; i++) {
        files[i]->clock = find_clock(files, files[i], measurements);
        if (files[i]->clock != files[i])
            pool_collectives(files[i]->clock, files[i]);
    }
    for (size_t i = 0; i < count; i++) {
        struct clock_evidence *file = files[i];
        const struct clock_evidence *reference = find_reference(files, file);
        if (file->clock != file) {
            file->shift = file->clock->shift;
        } else if (file != reference) {
            gather(file, reference, measurements);
            if (measurements->count > 0)
                file->shift = estimate(measurements);
        }
        largest = MAX(largest, llabs(file->shift.offset));
    }
    free(measurements);
    return largest;
}
