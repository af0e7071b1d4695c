/* Walks through a JSON file too large to hold, handing one value at a time to json-c. */
#pragma once

#include <json.h>

#include "import/input.h"

enum { JSON_VALUE_MAX = 16 << 20, JSON_PARTS_MAX = 1 << 18, JSON_DEPTH_MAX = 64 };

struct json_stream {
    struct input *input;
    struct json_tokener *tokener;
    const char *fault; /* why the last value could not be read */
    bool closed;       /* recovering passed the end of a list that followed an object */
};

/* Starts at the beginning of the input, which is left counting lines. */
struct json_stream json_stream_new(struct input *input);
void json_stream_free(struct json_stream *stream);

/* Skips white space. Returns the next character without taking it, or -1 at the end. */
int json_stream_peek(struct json_stream *stream);
void json_stream_skip(struct json_stream *stream);

/* Moves past the next of these strings, at whatever depth, and a colon after it. Returns its index,
 * or -1 at the end. The strings include their quotes. */
int json_stream_find(struct json_stream *stream, const char *const *strings, size_t count);

/* NULL, with `fault` set, for a value that is broken or cut short. One that is too large also fails
 * the input. */
json_object *json_stream_value(struct json_stream *stream);

/* Moves to the next object that follows another in a list. False at the end. */
bool json_stream_recover(struct json_stream *stream);

/* Members of an object, which may be NULL. A number may be written as a string. */
const char *json_text_at(json_object *object, const char *key);
int64_t json_number_at(json_object *object, const char *key, int64_t otherwise);

/* Microseconds as nanoseconds, from the number's own digits. False if it is none, or too large. */
bool json_microseconds(json_object *number, int64_t *time);
