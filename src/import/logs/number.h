/* Numbers as spreadsheets save them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1.2345E+03. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct number {
    const char *start, *end;
    const char *fraction; /* where the whole part ends */
    bool grouped;         /* the whole part has thousands separators */
    char decimal_mark;    /* '.' or ',' if the text shows which it uses; otherwise 0 */
    char doubtful_mark;   /* the mark in 1,234 or 1.234, which may be either; otherwise 0 */
};

/* Finds the number that `text` starts with. A doubtful mark is taken for a decimal one. */
bool number_scan(const char *text, struct number *number);

/* Takes the doubtful mark for a thousands separator instead. */
void number_group(struct number *number);

/* Sets `value` to the number times 10^decimals. Fails if that overflows. */
bool number_value(const struct number *number, int decimals, int64_t *value);
