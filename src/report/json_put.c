#include "report/json_put.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/labels.h"
#include "model/metric.h"

enum { STYLE = JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE };

json_object *put(json_object *parent, const char *key, json_object *value)
{
    memory_checked(value);
    if (key)
        json_object_object_add(parent, key, value);
    else
        json_object_array_add(parent, value);
    return value;
}

void put_text(json_object *parent, const char *key, const char *text)
{
    if (*text)
        put(parent, key, json_object_new_string(text));
}

void put_count(json_object *parent, const char *key, int64_t count)
{
    if (count >= 0)
        put(parent, key, json_object_new_int64(count));
}

void put_flag(json_object *parent, const char *key, bool flag)
{
    put(parent, key, json_object_new_boolean(flag));
}

json_object *put_new_number(double number)
{
    char text[40];

    TEXT_FORMAT(text, "%.*g", fabs(number) < 1e9 ? 12 : 16, number);
    return json_object_new_double_s(number, text);
}

void put_number(json_object *parent, const char *key, double number)
{
    if (isfinite(number))
        put(parent, key, put_new_number(number));
}

void put_seconds(json_object *parent, const char *key, int64_t duration)
{
    if (duration != UNKNOWN)
        put_number(parent, key, clock_seconds(duration));
}

void put_line(struct buffer *lines, json_object *item)
{
    buffer_add_text(lines, lines->size ? ",\n    " : "[\n    ");
    buffer_add_text(lines, json_object_to_json_string_ext(item, STYLE));
    json_object_put(item);
}

void put_raw(json_object *parent, const char *key, struct buffer *list)
{
    json_object_set_serializer(put(parent, key, json_object_new_array()),
                               json_object_userdata_to_json_string, buffer_text(list),
                               json_object_free_userdata);
    *list = (struct buffer){0};
}

void put_lines(json_object *parent, const char *key, struct buffer *lines)
{
    buffer_add_text(lines, lines->size ? "\n  ]" : "[]");
    put_raw(parent, key, lines);
}

void put_document(struct buffer *out, json_object *root)
{
    text_add_json(out, memory_checked((void *)json_object_to_json_string_ext(
                           root, STYLE | JSON_C_TO_STRING_PRETTY)));
    buffer_add_char(out, '\n');
    json_object_put(root);
}

void put_change(json_object *parent, struct change change)
{
    put_number(parent, "change_pct", 100 * change.value);
    put_number(parent, "low_pct", 100 * change.low);
    put_number(parent, "high_pct", 100 * change.high);
}

json_object *put_new_labels(const char *labels)
{
    json_object *object = memory_checked(json_object_new_object());
    struct label label;

    while (labels_next(&labels, &label))
        json_object_object_add(object, label.key, json_object_new_string(label.value));
    return object;
}
