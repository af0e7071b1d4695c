#include "merge/align.h"

#include "base/clock.h"
#include "base/text.h"

#define SHORTEST_DRIFT_SPAN (10 * SECOND)
#define LARGEST_DRIFT 1e-3

enum { MEETINGS_MAX = 1024 };

/* What one meeting says of the shift from one file's clock to another's. */
struct clue {
    int64_t time;
    int64_t least, likely, most;
};

struct clues {
    struct clue at[MEETINGS_MAX];
    size_t count;
};

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct align *align = (struct align *)sink;
    struct clock_evidence *file = &align->files.at[align->files.count - 1];
    const struct meeting_time *last =
        file->meetings.count ? &file->meetings.at[file->meetings.count - 1] : NULL;

    if (fact->kind == FACT_JOB)
        TEXT_COPY(file->host, fact->job.host);
    if (fact->kind == FACT_MEETING && file->meetings.count < MEETINGS_MAX &&
        (!last || fact->meeting.number > last->number))
        ARRAY_PUSH(file->meetings, fact->meeting);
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
    FOR_EACH(ours, file->meetings) {
        while (other < reference->meetings.count &&
               reference->meetings.at[other].number < ours->number)
            other++;
        const struct meeting_time *theirs = &reference->meetings.at[other];
        if (other < reference->meetings.count && theirs->number == ours->number)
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
    int64_t x = ((const struct clue *)a)->likely, y = ((const struct clue *)b)->likely;
    return (x > y) - (x < y);
}

/* Reorders the clues. */
static struct clue median_of(struct clue *clues, size_t count)
{
    qsort(clues, count, sizeof *clues, compare_likely);
    return clues[count / 2];
}

/* Moves the shift into what all the clues allow. False if they allow nothing. */
static bool confine(struct clock_shift *shift, const struct clues *clues)
{
    int64_t least = INT64_MIN, most = INT64_MAX;

    for (const struct clue *clue = clues->at; clue < clues->at + clues->count; clue++) {
        int64_t drifted = clock_shift_at(shift, clue->time) - shift->offset;
        least = MAX(least, clue->least - drifted);
        most = MIN(most, clue->most - drifted);
    }
    if (least <= most)
        shift->offset = MIN(MAX(shift->offset, least), most);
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

static bool are_neighbours(const struct clock_evidence *a, const struct clock_evidence *b)
{
    return a->run == b->run && text_equal(a->host, b->host);
}

/* Ranks of one host share a clock, unless their meetings prove otherwise. */
static bool follow_neighbour(struct align *align, struct clock_evidence *file,
                             const struct clock_evidence *reference, struct clues *clues)
{
    const struct clock_evidence *neighbour =
        are_neighbours(reference, file) ? reference : align->files.at;

    while (neighbour != file && !are_neighbours(neighbour, file))
        neighbour++;
    if (neighbour == file)
        return false;
    gather(file, neighbour, clues);
    file->shift = neighbour->shift;
    return allow_no_shift(clues);
}

/* The first of the file's run that has meetings, or else the file itself. */
static const struct clock_evidence *find_reference(const struct align *align,
                                                   const struct clock_evidence *file)
{
    FOR_EACH(other, align->files) {
        if (other->run == file->run && other->meetings.count)
            return other;
    }
    return file;
}

int64_t align_solve(struct align *align)
{
    struct clues *clues = memory_new(sizeof *clues);
    int64_t largest = 0;

    FOR_EACH(file, align->files) {
        const struct clock_evidence *reference = find_reference(align, file);
        if (file == reference || follow_neighbour(align, file, reference, clues))
            continue;
        gather(file, reference, clues);
        if (clues->count > 0)
            file->shift = estimate(clues);
        largest = MAX(largest, llabs(file->shift.offset));
    }
    free(clues);
    return largest;
}

void align_free(struct align *align)
{
    FOR_EACH(file, align->files)
        free(file->meetings.at);
    free(align->files.at);
}
