/* Draws tables as JSON: a list with an object for each row. Unknown values are left out. */
#pragma once

#include "report/data_table.h"
#include "report/json_put.h"

/* If `parent` is an object, each table becomes the member named by its key, even if it has no rows.
 * If `parent` is a list, the rows are appended to it. */
struct table_writer table_json_writer(const struct result *result, size_t top, json_object *parent);

/* One row's object, which the caller owns. */
json_object *table_json_row(const struct table_writer *writer, const struct data_table *table,
                            const void *row);
