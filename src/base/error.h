/* The error convention: a function that can fail returns false (or NULL) and leaves a sentence for
 * the user in the caller's struct error. The command decides whether to print it. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct error {
    char message[1024];
};

PRINTF_LIKE(2) void error_set(struct error *error, const char *format, ...);

/* Sets the message and is false, so that a failure reads `return FAIL(error, ...)`. */
#define FAIL(error, ...) (error_set(error, __VA_ARGS__), false)
