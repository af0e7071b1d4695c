/* Tells a sampling gap from the ordinary wait between two samples. Times are in nanoseconds. Means,
 * energy and charts all use this one rule, so they agree on where the gaps are. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "model/metric.h"

struct gap_detector {
    int64_t usual_limit; /* `limit` at the job's own sampling interval */
    int64_t limit;       /* a longer wait is a gap; raised while the series is slower than usual */
    int64_t last_gap;
    int alike_gaps; /* how many gaps of about that length have come in a row */
};

static inline int64_t gap_detector_limit(int64_t usual_wait)
{
    return MAX(5 * MIN(usual_wait, 365 * DAY), SECOND);
}

/* `interval` is the job's sampling interval, and may be UNKNOWN. */
static inline struct gap_detector gap_detector_new(int64_t interval, enum metric metric)
{
    int64_t usual = interval == UNKNOWN ? SECOND : interval;
    int64_t limit = gap_detector_limit(MAX(usual, metric_table[metric].period));
    return (struct gap_detector){.usual_limit = limit, .limit = limit};
}

/* Takes the wait between two samples. After three similar long waits in a row, the series is taken
 * to have slowed down, and such waits are no longer gaps. */
static inline bool gap_detector_is_gap(struct gap_detector *detector, int64_t wait)
{
    if (wait <= detector->usual_limit)
        detector->limit = detector->usual_limit;
    if (wait <= detector->limit) {
        detector->alike_gaps = 0;
        return false;
    }
    bool alike = wait / 2 <= detector->last_gap && detector->last_gap / 2 <= wait;
    detector->alike_gaps = alike ? detector->alike_gaps + 1 : 1;
    detector->last_gap = wait;
    if (detector->alike_gaps < 3)
        return true;
    detector->limit = gap_detector_limit(wait);
    return false;
}
