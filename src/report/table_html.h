/* Draws tables as data for the HTML report. web/tables.ts declares that data, and lays it out. */
#pragma once

#include "report/data_table.h"
#include "report/json_put.h"

/* Appends each table that has rows to `list`. Names are cut to `name_width` characters. */
struct table_writer table_html_writer(const struct result *result, size_t name_width,
                                      json_object *list);
