/* The totals of two jobs: duration, energy, GPU use, and the time of each kind of event. */
#pragma once

#include "analysis/diff/diff.h"
#include "report/table_json.h"

void totals_add_text(const struct diff *diff, const struct table_writer *writer);

/* The same figures, for a page. */
void totals_write_table(const struct diff *diff, const struct table_writer *writer);

/* Adds an object with one job's totals, findings and notes. */
void totals_put(const struct table_writer *writer, const char *key, const struct compared_job *job);
