/* Tells a gap in a series from the ordinary wait between two samples. Means, energy and charts all
 * use this one rule, so they agree on where the gaps are. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "model/metric.h"

struct cadence {
    int64_t usual_limit;
    int64_t limit; /* higher while the series has slowed down */
    int64_t last_gap;
    int alike_gaps;
};

static inline int64_t cadence_limit(int64_t usual_wait)
{
    return MAX(5 * MIN(usual_wait, 365 * DAY), SECOND);
}

/* `interval` is the job's, and may be UNKNOWN. */
static inline struct cadence cadence_new(int64_t interval, enum metric metric)
{
    int64_t usual = interval == UNKNOWN ? SECOND : interval;
    int64_t limit = cadence_limit(MAX(usual, metric_table[metric].period));
    return (struct cadence){.usual_limit = limit, .limit = limit};
}

/* A third long wait in a row, much like the other two, is no gap: the series has slowed down. */
static inline bool cadence_is_gap(struct cadence *cadence, int64_t wait)
{
    if (wait <= cadence->usual_limit)
        cadence->limit = cadence->usual_limit;
    if (wait <= cadence->limit) {
        cadence->alike_gaps = 0;
        return false;
    }
    bool alike = wait / 2 <= cadence->last_gap && cadence->last_gap / 2 <= wait;
    cadence->alike_gaps = alike ? cadence->alike_gaps + 1 : 1;
    cadence->last_gap = wait;
    if (cadence->alike_gaps < 3)
        return true;
    cadence->limit = cadence_limit(wait);
    return false;
}
