/* Reads a recording from bytes given in pieces of any size, so a file that is still growing is
 * followed by feeding what is new. Damage is skipped, and reported to the sink as a loss. */
#pragma once

#include "model/sink.h"

struct store_reader;

/* Whether a file that starts with these bytes is a recording, perhaps a cut or damaged one. */
bool store_recognise(const void *head, size_t size);

/* `name` is for messages, and must outlive the reader. */
struct store_reader *store_reader_new(const char *name, struct sink *sink);

/* Fails only for a format version that is newer than this program, or for too many devices. */
bool store_reader_feed(struct store_reader *reader, const void *bytes, size_t size,
                       struct error *error);

/* Says that no more bytes will come, delivers what can still be read, and frees the reader. */
void store_reader_close(struct store_reader *reader);
