/* What a log's first rows show of its times. */
#pragma once

#include "import/logs/row.h"

/* A row this far in time from the others has a wrong date. A smaller jump may be a real gap. */
#define FAR_APART (300 * DAY)

struct timing {
    const struct row *first; /* the first with a plausible time; NULL if too few rows have times */
    int64_t interval;        /* the median time between a GPU's samples in ns, or UNKNOWN */
    bool coarse;             /* many of a GPU's samples share one time */
};

/* The first row that is within FAR_APART of more than a third of the rows that have times; failing
 * that, the first row with a time. NULL if no row has one. */
const struct row *lookahead_first(const struct row *rows, size_t count);

struct timing lookahead_timing(const struct row *rows, size_t count);
