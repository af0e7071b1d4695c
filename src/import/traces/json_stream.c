#include "import/traces/json_stream.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

enum { SOUGHT_MAX = 32 };

struct json_stream json_stream_new(struct input *input)
{
    input->line = 1;
    return (struct json_stream){input, memory_checked(json_tokener_new_ex(JSON_DEPTH_MAX)), NULL,
                                false};
}

void json_stream_free(struct json_stream *stream)
{
    json_tokener_free(stream->tokener);
}

static size_t available(struct input *input, size_t wanted)
{
    if (input->bytes.size - input->used < wanted)
        input_refill(input);
    return input->bytes.size - input->used;
}

static void advance(struct input *input, size_t size)
{
    const char *at = input->bytes.data + input->used, *end = at + size;

    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        input->line++;
    input->used += size;
}

int json_stream_peek(struct json_stream *stream)
{
    for (struct input *input = stream->input; available(input, 1); input->used++) {
        unsigned char c = (unsigned char)input->bytes.data[input->used];
        if (!isspace(c))
            return c;
        input->line += c == '\n';
    }
    return -1;
}

void json_stream_skip(struct json_stream *stream)
{
    stream->input->used++;
}

int json_stream_find(struct json_stream *stream, const char *const *strings, size_t count)
{
    struct input *input = stream->input;

    for (size_t left; (left = available(input, 2 * SOUGHT_MAX)) > 0;) {
        const char *at = buffer_text(&input->bytes) + input->used, *quote = memchr(at, '"', left);
        if (quote != at) {
            advance(input, quote ? (size_t)(quote - at) : left);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            if (at[1] != strings[i][1] || !text_after(at, strings[i]))
                continue;
            input->used += strlen(strings[i]);
            if (json_stream_peek(stream) == ':')
                json_stream_skip(stream);
            return (int)i;
        }
        input->used++;
    }
    return -1;
}

/* Roughly. json-c spends hundreds of bytes on each, however short it is. */
static size_t count_parts(const char *text, size_t size)
{
    size_t parts = 0;

    for (size_t i = 0; i < size; i++)
        parts += text[i] == ',' || text[i] == '{' || text[i] == '[';
    return parts;
}

json_object *json_stream_value(struct json_stream *stream)
{
    struct input *input = stream->input;
    size_t line = input->line;

    json_tokener_reset(stream->tokener);
    stream->fault = "the file ends in the middle of it";
    for (size_t left, size = 0, parts = 0; (left = available(input, 1)) > 0; size += left) {
        if (size > JSON_VALUE_MAX || parts > JSON_PARTS_MAX) {
            input->failed = true;
            error_set(&input->error, "%s:%zu: a JSON value is larger than %d bytes or %d parts",
                      input->path, line, JSON_VALUE_MAX, JSON_PARTS_MAX);
            break;
        }
        json_object *value =
            json_tokener_parse_ex(stream->tokener, input->bytes.data + input->used, (int)left);
        enum json_tokener_error status = json_tokener_get_error(stream->tokener);
        if (status == json_tokener_continue)
            parts += count_parts(input->bytes.data + input->used, left);
        advance(input, status == json_tokener_continue
                           ? left
                           : MIN(MAX(json_tokener_get_parse_end(stream->tokener), 1), left));
        if (status != json_tokener_continue) {
            stream->fault = json_tokener_error_desc(status);
            return value;
        }
    }
    return NULL;
}

bool json_stream_recover(struct json_stream *stream)
{
    stream->closed = false;
    for (int c, last = 0, before = 0; (c = json_stream_peek(stream)) >= 0;
         before = last, last = c) {
        if (c == '{' && last == ',' && before == '}')
            return true;
        stream->closed |= c == ']' && last == '}';
        json_stream_skip(stream);
    }
    return false;
}

const char *json_text_at(json_object *object, const char *key)
{
    json_object *value =
        json_object_is_type(object, json_type_object) ? json_object_object_get(object, key) : NULL;
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

int64_t json_number_at(json_object *object, const char *key, int64_t otherwise)
{
    json_object *value =
        json_object_is_type(object, json_type_object) ? json_object_object_get(object, key) : NULL;
    int64_t number = otherwise;

    if (json_object_is_type(value, json_type_string))
        return text_to_integer(json_object_get_string(value), &number) ? number : otherwise;
    return json_object_is_type(value, json_type_int) ||
                   json_object_is_type(value, json_type_double) ||
                   json_object_is_type(value, json_type_boolean)
               ? json_object_get_int64(value)
               : otherwise;
}

bool json_microseconds(json_object *number, int64_t *time)
{
    if (json_object_is_type(number, json_type_int))
        return !__builtin_mul_overflow(json_object_get_int64(number), MICROSECOND, time) &&
               *time > -TIME_MAX / 2 && *time < TIME_MAX / 2;
    if (!json_object_is_type(number, json_type_double) &&
        !json_object_is_type(number, json_type_string))
        return false;

    const char *end = units_parse_fixed(json_object_get_string(number), 3, time);
    return end && !*end && *time > -TIME_MAX / 2 && *time < TIME_MAX / 2;
}
