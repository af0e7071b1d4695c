/* Where the GPUs' energy went. */
#pragma once

#include "report/json_put.h"
#include "report/tables.h"

void energy_table_add(const struct summary *summary, const struct table_options *options,
                      struct buffer *out);

void energy_table_put(json_object *root, const struct summary *summary);

/* Appends what to call a portion, in about `width` printable characters. */
void energy_table_name(const struct portion *portion, size_t width, struct buffer *out);
