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

/* A way in which two jobs are not alike, so that their totals do not compare. */
struct mismatch {
    const char *code;
    char text[400];
};

struct mismatches {
    ARRAY(struct mismatch) list; /* free(list.at) releases it */
};

struct mismatches diff_find_mismatches(const struct summary *before, const struct summary *after);

/* The status of the rank that failed first, or 0; -1 if no command was seen to end. */
int diff_exit_code(const struct summary *summary);
int diff_count_gpus(const struct summary *summary);

/* NULL if it has none with this id. */
const struct finding *diff_find(const struct summary *summary, const char *id);
