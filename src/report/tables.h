/* The tables of a trace, in the order in which they are displayed. */
#pragma once

#include "analysis/result/result.h"
#include "report/table_text.h"

/* The energy breakdown, the event statistics and the ranks. */
void tables_write(const struct table_writer *writer);

/* Those tables and the messages between ranks, for a terminal. A job with no events has none. */
void tables_add(const struct result *result, const struct table_options *options,
                struct buffer *out);
