/* One list of a JSON report, as plain CSV: a header, and a line for each item. The columns are the
 * keys that some item has, with "a.b" for member b of object a. */
#pragma once

#include "base/buffer.h"

/* `table` is the list's key in the report, which is JSON text. Fails, and names the tables that
 * there are, if it is none. */
bool csv_add_table(const char *report, const char *table, struct buffer *out, struct error *error);
