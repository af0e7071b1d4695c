/* The summary for programs, which docs/json.md specifies. */
#pragma once

#include "analysis/listing.h"
#include "analysis/totals.h"
#include "report/json_put.h"

struct json_options {
    struct tariff tariff;
    size_t top;                    /* rows in each table; 0 for all */
    const struct listing *listing; /* or NULL */
};

void report_json(const struct summary *summary, const struct json_options *options,
                 struct buffer *out);

/* Only "findings" and "notes". */
void report_json_findings(json_object *root, const struct summary *summary);

/* "gpus" and "hosts", with just what a page needs to label them. */
void report_json_roster(json_object *root, const struct summary *summary);
