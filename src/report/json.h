/* The summary of a job as JSON, which docs/json.md specifies. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/views/event_listing.h"
#include "report/json_put.h"

struct json_options {
    struct tariff tariff;
    size_t top;                          /* rows in each table; 0 for all */
    const struct event_listing *listing; /* the events to list, or NULL */
    const char *selection;               /* the options that chose a part of the job, or NULL */
};

void report_json(const struct result *result, const struct json_options *options,
                 struct buffer *out);

/* Adds "findings" and "notes". */
void report_json_findings(json_object *root, const struct result *result);

/* Adds "gpus" and "hosts", with only what a page needs to label each device. */
void report_json_device_labels(json_object *root, const struct result *result);
