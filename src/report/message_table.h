/* The MPI messages between each pair of ranks, as a table or as a matrix. */
#pragma once

#include "report/data_table.h"
#include "report/json_put.h"

/* The heaviest pairs come first. */
void message_table_write(const struct table_writer *writer);

/* Draws the matrix for a terminal. Returns false, and adds nothing, if it would be too large. */
bool message_table_add_matrix(const struct result *result, struct buffer *out);

/* The matrix as data for the HTML report. In a large job, neighbouring ranks share a cell. */
void message_table_put_matrix(json_object *root, const struct result *result);
