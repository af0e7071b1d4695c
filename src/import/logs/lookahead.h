/* What a log's first rows show of its times. */
#pragma once

#include "import/logs/row.h"

/* A row this far from the rest has a wrong date. A nearer one may follow a real gap. */
#define FAR_APART (300 * DAY)

struct timing {
    const struct row *first; /* the first with a plausible time, or NULL */
    int64_t interval;        /* the usual time between a GPU's samples in ns, or UNKNOWN */
    bool coarse;             /* many of a GPU's samples share one time */
};

/* The first row whose time is not far from most others'. NULL if no row has a time. */
const struct row *lookahead_first(const struct row *rows, size_t count);

struct timing lookahead_timing(const struct row *rows, size_t count);
