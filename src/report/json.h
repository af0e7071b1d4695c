/* The summary for programs, which docs/json.md specifies. */
#pragma once

#include "analysis/listing.h"
#include "analysis/totals.h"

struct json_options {
    struct tariff tariff;
    size_t top;                    /* rows in each table; 0 for all */
    const struct listing *listing; /* or NULL */
};

void report_json(const struct summary *summary, const struct json_options *options,
                 struct buffer *out);
