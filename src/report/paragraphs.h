/* A list of labelled paragraphs, such as "Energy: ..." and "Host: ...", not yet laid out. A zeroed
 * list is empty. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

struct paragraph {
    const char *label; /* "" if it has none, or continues the paragraph before */
    struct buffer text;
};

struct paragraphs {
    ARRAY(struct paragraph) list;
};

/* Adds a copy of `text`, with '?' for any control character, and empties `text`. Adds nothing if it
 * is empty. The label is not copied. */
void paragraphs_add(struct paragraphs *paragraphs, const char *label, struct buffer *text);
void paragraphs_free(struct paragraphs *paragraphs);
