/* The coding of one column of integers. It makes regular values into repeated bytes, which zstd
 * compresses well. */
#pragma once

#include <stddef.h>

#include "store/number.h"

/* The column is values[0], values[stride], and so on. Any may be UNKNOWN; `count` is at least 1. */
void column_encode(struct buffer *out, const int64_t *values, size_t count, size_t stride);
void column_decode(struct cursor *in, int64_t *values, size_t count, size_t stride);
