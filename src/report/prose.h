/* Lays out paragraphs for a terminal: a label in the margin, and text wrapped at `width` columns.
 */
#pragma once

#include "analysis/result/result.h"

enum { PROSE_WIDTH = 96 };

/* Appends one paragraph and empties `text`. Adds nothing if `text` is empty. */
void prose_add(struct buffer *out, const char *label, struct buffer *text, size_t width);

/* The same, with no label and no margin. */
void prose_add_flush(struct buffer *out, struct buffer *text, size_t width);

/* Appends a sentence on what a finding's fix would save, if that is known. */
void prose_describe_saving(const struct result *result, const struct finding *finding,
                           struct buffer *line);

/* Appends a finding's fix, and what it would save, not yet laid out. */
void prose_describe_fix(const struct result *result, const struct finding *finding,
                        struct buffer *line);

/* The findings from index `first` on, each with its fix and followed by an empty line. */
void prose_add_findings(const struct result *result, size_t first, size_t width,
                        struct buffer *out);

/* One finding, as an item of a numbered list. */
void prose_add_numbered_finding(const struct result *result, size_t index, struct buffer *out);

/* The first few notes, and a count of the rest. A note is left out if its code is among the words
 * of `skipped_codes`, which may be NULL. */
void prose_add_notes(const struct result *result, const char *skipped_codes, size_t width,
                     struct buffer *out);
