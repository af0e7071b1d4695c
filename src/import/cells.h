/* The cells of a line of CSV, as programs write them and as spreadsheets save them again. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "model/metric.h"

/* Zero it before the first use. */
struct cells {
    ARRAY(char *) list;
    struct buffer text;
};

/* Whichever of comma, semicolon and tab separates this line. */
char cells_delimiter(const char *line);

/* Splits a copy of the line, removes quotes and the space around each cell. */
void cells_split(struct cells *cells, const char *line, char delimiter);
void cells_free(struct cells *cells);

/* Whether the cell says that there is no value: empty, "-", "[N/A]", "[Unknown Error]"... */
bool cell_is_unknown(const char *cell);

/* Reads a number and perhaps its unit; with none, it is in `usual_unit`, which may be empty. Sets
 * nothing for an unknown value. Fails for anything else, or a unit that does not suit the metric.
 */
bool cell_read(const char *cell, enum metric metric, const char *usual_unit, struct reading *out);

/* Whether `cell`, at the very end of a file, looks like the start of something like `before`. */
bool cell_looks_cut(const char *cell, const char *before);
