/* Building JSON with json-c. Each of these leaves out a value that is unknown. A NULL key adds to a
 * list. */
#pragma once

#include <json.h>
#include <stdbool.h>

#include "base/buffer.h"

/* Returns `value`. */
json_object *put(json_object *parent, const char *key, json_object *value);

void put_text(json_object *parent, const char *key, const char *text);
void put_count(json_object *parent, const char *key, int64_t count);
void put_flag(json_object *parent, const char *key, bool flag);
void put_number(json_object *parent, const char *key, double number);
void put_seconds(json_object *parent, const char *key, int64_t duration);

/* A long list is kept as text, an item to a line, since a tree of it would take ten times the
 * memory. put_line() frees the item, and put_lines() takes the buffer. */
void put_line(struct buffer *lines, json_object *item);
void put_lines(json_object *parent, const char *key, struct buffer *lines);

/* Takes the buffer, which holds a JSON list. */
void put_raw(json_object *parent, const char *key, struct buffer *list);

/* Appends the document, and frees it. */
void put_document(struct buffer *out, json_object *root);
