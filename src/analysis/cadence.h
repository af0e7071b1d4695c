/* Tells a gap in a series from the ordinary wait between two samples. Means, energy and charts all
 * use this one rule, so they agree on where the gaps are. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "model/metric.h"

struct cadence {
    int64_t limit;
    int gaps_in_a_row;
};

static inline int64_t cadence_limit(int64_t usual_wait)
{
    return MAX(5 * MIN(usual_wait, 365 * DAY), SECOND);
}

/* `interval` is the job's, and may be UNKNOWN. */
static inline struct cadence cadence_new(int64_t interval, enum metric metric)
{
    int64_t usual = interval == UNKNOWN ? SECOND : interval;
    return (struct cadence){.limit = cadence_limit(MAX(usual, metric_table[metric].period))};
}

/* A third long wait in a row is no gap: the series has slowed down. */
static inline bool cadence_is_gap(struct cadence *cadence, int64_t wait)
{
    if (wait > cadence->limit && ++cadence->gaps_in_a_row < 3)
        return true;
    if (wait > cadence->limit)
        cadence->limit = cadence_limit(wait);
    cadence->gaps_in_a_row = 0;
    return false;
}
