/* Numbers as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define JOULES_PER_WATT_HOUR 3600.0

/* Returned by value, so that several can stand in one printf: units_bytes(n).text */
struct quantity {
    char text[40];
};

/* Three significant digits and no exponent: 0.0123, 12.3, 1234. There are at most nine decimals,
 * and a value that rounds to zero there is "0". */
struct quantity units_number(double value);
struct quantity units_bytes(double bytes);
struct quantity units_joules(double joules);
struct quantity units_watt_hours(double joules);
struct quantity units_duration(int64_t duration);

/* A duration for a table of events: from "12 ns" to "1234 s". */
struct quantity units_span(double nanoseconds);

/* As units_span() under a second, and otherwise as units_duration(). */
struct quantity units_time(int64_t duration);

/* Reads "500ms", "2m" or "1.5"; a bare number is multiplied by `default_unit`, in nanoseconds.
 * Fails for more than ten years. */
bool units_parse_duration(const char *text, int64_t default_unit, int64_t *duration);

/* Reads a decimal, with a point or a comma and perhaps an exponent, as a whole number of
 * 10^-decimals, exactly. Returns the end of the number, or NULL if there is no number or it is too
 * large. */
const char *units_parse_fixed(const char *text, int decimals, int64_t *value);

/* Appends value * 10^-decimals with no trailing zeros. */
void units_add_fixed(struct buffer *out, int64_t value, int decimals);
