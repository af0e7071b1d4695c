/* A page is one HTML file that the build has made from web/, with a place for its data. */
#pragma once

#include "base/names.h"
#include "report/json_put.h"
#include "report/paragraphs.h"

/* Appends the blank page with `data` in that place, and frees the data. */
void page_add(const char *blank, json_object *data, struct buffer *out);

/* Adds a list of objects, each with a "text" and perhaps a "label", and frees the paragraphs. */
void page_put_paragraphs(json_object *parent, const char *key, struct paragraphs paragraphs);

/* Adds a list of the names, demangled, and each cut to `width` characters. */
void page_put_names(json_object *parent, const char *key, const struct names *names, size_t width);

/* Adds "causes": the name and the words of each enum cause. */
void page_put_causes(json_object *parent);
