/* What makes two jobs hard to compare. */
#pragma once

#include "analysis/diff/side.h"

/* A way in which two jobs differ, so that their totals should not be compared. */
struct mismatch {
    const char *code;
    const char *subject; /* in words that follow "the jobs differ in" */
    bool is_of_size;     /* the number of GPUs or of ranks */
    char text[400];
};

struct mismatches {
    ARRAY(struct mismatch) list; /* free(list.at) releases it */
};

struct mismatches mismatches_find(const struct compared_job jobs[SIDES]);
