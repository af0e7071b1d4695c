/* The statistics of a trace, as tables for a terminal. */
#pragma once

#include "analysis/summary.h"

struct table_options {
    size_t top;   /* rows in each; 0 for all */
    size_t width; /* of the terminal */
    bool hidden;
};

/* Adds nothing if there are no events. */
void tables_add(const struct summary *summary, const struct table_options *options,
                struct buffer *out);
