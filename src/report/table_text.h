/* Draws tables for a terminal. Control characters become '?'. A table with no rows is left out,
 * unless it has `draw_empty`. */
#pragma once

#include "report/data_table.h"

struct table_options {
    size_t top;   /* rows in each table; 0 for all */
    size_t width; /* of the terminal, in characters */
    bool hidden;  /* the tables of a trace are not wanted */
};

/* For tables at the end of a report: an empty line precedes each. */
struct table_writer table_text_writer(const struct result *result,
                                      const struct table_options *options, struct buffer *out);

/* For tables of fixed width among paragraphs: an empty line follows each. */
struct table_writer table_text_block_writer(const struct result *result, struct buffer *out);
