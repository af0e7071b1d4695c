/* The account as the text, the page and the picture all show it. Times are for one GPU and joules
 * for all, in a typical step if the verdict is about steps. */
#pragma once

#include "analysis/result/result.h"

struct account_row {
    enum cause cause;
    double share; /* from 0 to 1 */
    double time;
    double joules;        /* NaN if unknown */
    struct buffer remark; /* may be empty */
};

struct account_rows {
    ARRAY(struct account_row) list; /* the longest first; empty if no GPU was traced */
    struct buffer scope;            /* what they are of: "a typical step" */
};

struct account_rows account_rows_of(const struct result *result);
void account_rows_free(struct account_rows *rows);
