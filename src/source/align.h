/* Works out how far apart the clocks of a job's files are, from collectives that no rank leaves
 * before all have arrived. Each rank's entry precedes every other rank's exit, which bounds the
 * offset between their clocks. The exits are nearly simultaneous, which gives an estimate of the
 * offset. */
#pragma once

#include "base/memory.h"
#include "model/fact.h"

/* The nanoseconds to add to a file's times: `offset` at the time `at`, and `drift` more for each
 * nanosecond after that. */
struct clock_shift {
    int64_t offset;
    int64_t at;
    double drift;
};

/* What one file says about its clock. Zero it, and set `run`. */
struct clock_evidence {
    char host[sizeof((struct job *)0)->host];
    int run; /* collectives are numbered within a run */
    ARRAY(struct collective_time) collectives;

    /* Set by align_solve(). */
    struct clock_evidence *clock; /* the first file that has the same clock */
    struct clock_shift shift;
};

/* Takes each of the file's facts in turn. */
void clock_evidence_add(struct clock_evidence *file, const struct fact *fact);
void clock_evidence_free(struct clock_evidence *file);

/* Sets each file's shift, and returns the largest absolute offset. */
int64_t align_solve(struct clock_evidence *const *files, size_t count);

static inline int64_t clock_shift_at(const struct clock_shift *shift, int64_t time)
{
    return shift->offset + (int64_t)(shift->drift * (double)(time - shift->at));
}
