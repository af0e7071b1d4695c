/* Works out how far apart the clocks of a job's files are, from collectives that no rank leaves
 * before all have come: one rank's entry is before another's exit, and their exits are close. */
#pragma once

#include "model/sink.h"

/* What to add to a file's times: `offset` at the time `at`, and `drift` more for each nanosecond.
 */
struct clock_shift {
    int64_t offset;
    int64_t at;
    double drift;
};

struct clock_evidence {
    char host[72];
    int run; /* collectives are numbered within it */
    ARRAY(struct collective_time) collectives;
    const struct clock_evidence *clock; /* the first file with this one's clock, once solved */
    struct clock_shift shift;
};

/* A sink for the facts of each file in turn. Zero it. */
struct align {
    struct sink sink;
    ARRAY(struct clock_evidence) files;
};

struct sink *align_next(struct align *align, int run);

/* Sets each file's shift. Returns the largest. */
int64_t align_solve(struct align *align);

void align_free(struct align *align);

static inline int64_t clock_shift_at(const struct clock_shift *shift, int64_t time)
{
    return shift->offset + (int64_t)(shift->drift * (double)(time - shift->at));
}
