/* Why a job did not scale, in words, as a table and in JSON. The scaling must be known. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/table_json.h"

/* Appends the speed-up and the efficiency, and what took the rest. */
void scaling_report_describe(const struct diff *diff, struct buffer *out);

void scaling_report_write_table(const struct diff *diff, const struct table_writer *writer);
void scaling_report_put(json_object *root, const struct diff *diff);
