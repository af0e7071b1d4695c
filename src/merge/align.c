#include "merge/align.h"

#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_DRIFT_SPAN (10 * SECOND)
#define LARGEST_DRIFT 1e-3

enum { COLLECTIVES_MAX = 1024 };

/* What one collective says of the shift from one file's clock to another's. */
struct clue {
    int64_t time;
    int64_t least, likely, most;
};

struct clues {
    struct clue at[COLLECTIVES_MAX];
    size_t count;
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct align *align = (struct align *)sink;
    struct clock_evidence *file = &align->files.at[align->files.count - 1];
    const struct collective_time *last =
        file->collectives.count ? &file->collectives.at[file->collectives.count - 1] : NULL;

    if (fact->kind == FACT_JOB)
        TEXT_COPY(file->host, fact->job.host);
    if (fact->kind == FACT_COLLECTIVE && file->collectives.count < COLLECTIVES_MAX &&
        (!last || fact->collective.number > last->number))
        ARRAY_PUSH(file->collectives, fact->collective);
}

struct sink *align_next(struct align *align, int run)
{
    align->sink.fact = take_fact;
    ARRAY_PUSH(align->files, (struct clock_evidence){.run = run});
    return &align->sink;
}

static void gather(const struct clock_evidence *file, const struct clock_evidence *reference,
                   struct clues *clues)
{
    size_t other = 0;

    clues->count = 0;
    FOR_EACH(ours, file->collectives) {
        while (other < reference->collectives.count &&
               reference->collectives.at[other].number < ours->number)
            other++;
        const struct collective_time *theirs = &reference->collectives.at[other];
        if (other < reference->collectives.count && theirs->number == ours->number)
            clues->at[clues->count++] =
                (struct clue){ours->end, theirs->start - ours->end, theirs->end - ours->end,
                              theirs->end - ours->start};
    }
}

static bool allow_no_shift(const struct clues *clues)
{
    for (size_t i = 0; i < clues->count; i++) {
        if (clues->at[i].least > 0 || clues->at[i].most < 0)
            return false;
    }
    return true;
}

static int compare_likely(const void *a, const void *b)
{
    return clock_compare(&((const struct clue *)a)->likely, &((const struct clue *)b)->likely);
}

/* Reorders the clues. */
static struct clue median_of(struct clue *clues, size_t count)
{
    qsort(clues, count, sizeof *clues, compare_likely);
    return clues[count / 2];
}

/* Moves the shift into what all the clues allow, which lies between the middle two of their
 * bounds. If they allow nothing, that is where it misses them by least, and false is returned. */
static bool confine(struct clock_shift *shift, const struct clues *clues)
{
    int64_t bounds[2 * COLLECTIVES_MAX], least = INT64_MIN, most = INT64_MAX;

    for (size_t i = 0; i < clues->count; i++) {
        int64_t drifted = clock_shift_at(shift, clues->at[i].time) - shift->offset;
        bounds[2 * i] = clues->at[i].least - drifted;
        bounds[2 * i + 1] = clues->at[i].most - drifted;
        least = MAX(least, bounds[2 * i]);
        most = MIN(most, bounds[2 * i + 1]);
    }
    qsort(bounds, 2 * clues->count, sizeof *bounds, clock_compare);
    shift->offset = MIN(MAX(shift->offset, bounds[clues->count - 1]), bounds[clues->count]);
    return least <= most;
}

/* A steady offset, unless the clues rule that out. The later ones are few and far between. */
static struct clock_shift estimate(struct clues *clues)
{
    size_t third = (clues->count + 2) / 3, tail = MIN(third, 5);
    struct clue late = median_of(clues->at + clues->count - tail, tail),
                early = median_of(clues->at, third);
    struct clue middle = median_of(clues->at, clues->count);
    struct clock_shift shift = {middle.likely, middle.time, 0};

    if (confine(&shift, clues) || late.time - early.time < SHORTEST_DRIFT_SPAN)
        return shift;
    double drift = ((double)late.likely - (double)early.likely) / (double)(late.time - early.time);
    if (drift > -LARGEST_DRIFT && drift < LARGEST_DRIFT) {
        shift = (struct clock_shift){early.likely, early.time, drift};
        confine(&shift, clues);
    }
    return shift;
}

/* Ranks of one host share a clock, unless their collectives prove otherwise. Returns the first file
 * that has this file's clock, which may be the file itself. */
static struct clock_evidence *find_clock(struct align *align, struct clock_evidence *file,
                                         struct clues *clues)
{
    for (struct clock_evidence *other = align->files.at; other < file; other++) {
        if (other->clock != other || other->run != file->run ||
            !text_equal(other->host, file->host))
            continue;
        gather(file, other, clues);
        if (allow_no_shift(clues))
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

/* The first of the file's run that has collectives, or else the file itself. */
static const struct clock_evidence *find_reference(const struct align *align,
                                                   const struct clock_evidence *file)
{
    FOR_EACH(other, align->files) {
        if (other->run == file->run && other->collectives.count)
            return other;
    }
    return file;
}

int64_t align_solve(struct align *align)
{
    struct clues *clues = memory_new(sizeof *clues);
    int64_t largest = 0;

    FOR_EACH(file, align->files) {
        struct clock_evidence *clock = find_clock(align, file, clues);
        file->clock = clock;
        if (clock != file)
            pool_collectives(clock, file);
    }
    FOR_EACH(file, align->files) {
        const struct clock_evidence *reference = find_reference(align, file);
        if (file->clock != file) {
            file->shift = file->clock->shift;
        } else if (file != reference) {
            gather(file, reference, clues);
            if (clues->count > 0)
                file->shift = estimate(clues);
        }
        largest = MAX(largest, llabs(file->shift.offset));
    }
    free(clues);
    return largest;
}

void align_free(struct align *align)
{
    FOR_EACH(file, align->files)
        free(file->collectives.at);
    free(align->files.at);
}
