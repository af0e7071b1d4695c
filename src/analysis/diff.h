/* What changed between the results of two jobs. */
#pragma once

#include "analysis/result/result.h"

/* The events of one name, in either job or both. */
struct change {
    const char *name;
    const struct stats_row *before, *after; /* NULL in a job that has none */
    int64_t time;                           /* the total after minus before, in nanoseconds */
};

struct changes {
    ARRAY(struct change) list; /* the largest first; free(list.at) releases it */
};

struct changes diff_tables(const struct stats_table *before, const struct stats_table *after);

/* A way in which two jobs differ, so that their totals should not be compared. */
struct mismatch {
    const char *code;
    char text[400];
};

struct mismatches {
    ARRAY(struct mismatch) list; /* free(list.at) releases it */
};

struct mismatches diff_find_mismatches(const struct result *before, const struct result *after);

/* The exit status of the rank that failed first, or 0; -1 if no command was seen to end. */
int diff_exit_code(const struct result *result);

/* How many GPUs are the job's. */
int diff_count_gpus(const struct result *result);

/* The first finding with this id, or NULL. */
const struct finding *diff_find(const struct result *result, const char *id);
