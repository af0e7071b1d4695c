/* The coding of one column of integers. It aims at repetition, which zstd then removes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Reading past the end, or anything malformed, sets `failed` and gives zeros. */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

void column_put_number(struct buffer *out, uint64_t number);
uint64_t column_get_number(struct cursor *in);

/* The column is values[0], values[stride], and so on. Any may be UNKNOWN; `count` is at least 1. */
void column_encode(struct buffer *out, const int64_t *values, size_t count, size_t stride);
void column_decode(struct cursor *in, int64_t *values, size_t count, size_t stride);
