/* The statistics of a trace, as JSON. */
#pragma once

#include "analysis/summary.h"
#include "report/json_put.h"

/* `top` limits each list; 0 is all. */
void json_put_tables(json_object *root, const struct activity *activity, size_t top);
void json_put_row_energy(json_object *entry, const struct ledger_row *row);
