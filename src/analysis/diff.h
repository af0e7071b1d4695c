/* What changed between two summaries. */
#pragma once

#include "analysis/summary.h"

/* One name, in either or both. */
struct change {
    const char *name;
    const struct ledger_row *before, *after; /* or NULL */
    int64_t time;
};

struct changes {
    ARRAY(struct change) list; /* the largest first; free(list.at) releases it */
};

struct changes diff_ledgers(const struct ledger *before, const struct ledger *after);

/* NULL if it has none with this id. */
const struct finding *diff_find(const struct summary *summary, const char *id);
