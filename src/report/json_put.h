/* Builds JSON with json-c. A function that takes a parent and a key adds a member to that object
 * or, if the key is NULL, an item to that list. */
#pragma once

#include <json.h>
#include <stdbool.h>

#include "analysis/stats/estimate.h"
#include "base/buffer.h"

/* Returns `value`, which the parent now owns. */
json_object *put(json_object *parent, const char *key, json_object *value);

/* These add nothing if the value is unknown: an empty text, a negative count, a number that is not
 * finite, or an UNKNOWN duration. A duration is given in nanoseconds. */
void put_text(json_object *parent, const char *key, const char *text);
void put_count(json_object *parent, const char *key, int64_t count);
void put_flag(json_object *parent, const char *key, bool flag);
void put_number(json_object *parent, const char *key, double number);
void put_seconds(json_object *parent, const char *key, int64_t duration);

/* Adds a relative change and its interval, as percentages. */
void put_change(json_object *parent, struct change change);

/* An object, from a text of model/labels.h. */
json_object *put_new_labels(const char *labels);

/* A finite number that prints with 12 significant digits, or 16 from 1e9 up. */
json_object *put_new_number(double number);

/* A long list is kept as text, one item to a line, since a tree would take ten times the memory.
 * put_line() appends an item to `lines` and frees it. put_lines() takes ownership of `lines`. */
void put_line(struct buffer *lines, json_object *item);
void put_lines(json_object *parent, const char *key, struct buffer *lines);

/* Adds a list that is already JSON text, and takes ownership of the buffer. */
void put_raw(json_object *parent, const char *key, struct buffer *list);

/* Appends the document, indented, and frees it. */
void put_document(struct buffer *out, json_object *root);
