/* The table of a framework's operators, by the GPU time of the work that each launched. */
#pragma once

#include "analysis/result/operators.h"
#include "report/data_table.h"

void operator_table_write(const struct table_writer *writer);

/* Appends "BFloat16 8x16, 16x4". The type is kept, and the dimensions are cut to fit `width`. */
void operator_table_add_shape(const struct operator_shape *shape, size_t width, struct buffer *out);
