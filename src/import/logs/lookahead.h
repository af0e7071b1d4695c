/* What a log's first rows show of its times. */
#pragma once

#include "import/logs/row.h"

/* A row this far from the rest has a wrong date, where a nearer one may follow a real gap. */
#define FAR_APART (300 * DAY)

struct timing {
    const struct row *first; /* with a time that can be believed; NULL if the rows have none */
    int64_t interval;        /* the usual wait between a GPU's samples, or UNKNOWN */
    bool coarse;             /* many of a GPU's samples share one time */
};

/* The first row whose time is not far from most others'. NULL if no row has a time. */
const struct row *lookahead_first(const struct row *rows, size_t count);

struct timing lookahead_timing(const struct row *rows, size_t count);
