/* Sentences for a terminal, each behind a label and folded to `width`. */
#pragma once

#include "analysis/summary.h"

enum { PROSE_WIDTH = 96 };

/* Adds nothing if `text` is empty, and empties it. */
void prose_add(struct buffer *out, const char *label, struct buffer *text, size_t width);

void prose_add_findings(const struct summary *summary, size_t width, struct buffer *out);

/* Notes whose codes are in `already_told`, which may be NULL, are left out. */
void prose_add_notes(const struct summary *summary, const char *already_told, size_t width,
                     struct buffer *out);
