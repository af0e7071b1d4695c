/* Small operations on JSON as text. */
#pragma once

#include "base/buffer.h"

static inline bool json_text_is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

const char *json_text_skip_space(const char *text);

/* Removes the white space outside strings, in place. Returns the new length. */
size_t json_text_compact(char *text, size_t length);

/* Mends a fault that programs often write: inf or nan for a number, which becomes null; a control
 * character in a string; or a comma before a closing bracket. `error` is the offset at which yajl
 * stopped, and nothing before `from` is changed. False if the fault is none of these. */
bool json_text_mend(struct buffer *text, size_t from, size_t error);

enum json_start {
    JSON_START_NONE,   /* the text does not start with an object, or with a list of objects */
    JSON_START_ALL,    /* it is one such value and nothing more */
    JSON_START_PREFIX, /* it is one such value and then other text */
    JSON_START_OPEN,   /* it starts with such a value that is broken or unfinished */
};

enum json_start json_text_classify(const char *text);
