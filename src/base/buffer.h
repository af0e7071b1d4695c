/* Bytes or text under construction. A zeroed buffer is empty. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* Returns room for `size` more bytes and a NUL. The caller adds what it wrote to buffer->size. */
char *buffer_reserve(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents as a string, valid until the buffer next changes. */
char *buffer_text(struct buffer *buffer);

void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
