/* Reads a recording into a sink, going from label to label and seeking over the blocks that are not
 * wanted. Damage is skipped, and reported to the sink as a loss and a note.
 *
 * A file that was made by joining recordings has several parts, which are numbered from 0. */
#pragma once

#include "model/sink.h"
#include "store/frame.h"
#include "store/storage.h"

struct store_block {
    struct block_label label; /* with its times clamped to between 0 and TIME_MAX - 1 */
    uint64_t offset;          /* of the label */
    int64_t part;
};

enum store_content {
    STORE_ALL,
    STORE_FIRST_JOB, /* stop once the job is known */
    /* The job, its devices and the events. Only damage within blocks of events is reported, since
     * the read of the facts and samples reports all other damage. */
    STORE_EVENTS,
};

/* What to read. A zeroed scope is everything. */
struct store_scope {
    enum store_content content;
    uint64_t start; /* the offset of the part to begin with */
    uint64_t end;   /* the offset of the first part to leave out, or 0 */
    int64_t part;   /* the number of the part at `start` */

    /* These may be NULL. wants() is asked about each block of samples or events, once the
     * definitions that go with it have been delivered. */
    bool (*wants)(void *context, const struct store_block *block);
    void (*begin_part)(void *context, uint64_t offset); /* for each part after the first */
    void *context;
};

struct store_reader;

/* Whether a file that starts with these bytes is a recording, perhaps a cut or damaged one. */
bool store_recognise(const void *head, size_t size);

/* `name` is for messages, and must outlive the reader. */
struct store_reader *store_reader_new(const char *name, const struct store_scope *scope,
                                      struct sink *sink);

/* For a file that is still growing: reads on through the whole blocks that begin before the offset
 * `until`. Fails if the file cannot be read, has a newer format, or names too many devices. */
bool store_reader_advance(struct store_reader *reader, const struct storage *storage,
                          uint64_t until, struct error *error);

/* Reads all that is left, and reports any damage. It fails as store_reader_advance() does. */
bool store_reader_finish(struct store_reader *reader, const struct storage *storage,
                         struct error *error);

/* The byte offset up to which the file has been read. */
uint64_t store_reader_offset(const struct store_reader *reader);

void store_reader_free(struct store_reader *reader);
