/* A list of times that never decrease, each with a tag, at 8 bytes an entry. Passes keep in such
 * logs what they can only add up once the job's steps are known. Full blocks go to a spool, whose
 * owner checks it for I/O errors. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"
#include "base/spool.h"

enum { TIME_LOG_BLOCK = 2048 };

/* An entry with this tag holds the high bits of the next entry's wait. */
#define TIME_LOG_LONG_WAIT UINT32_MAX

/* For a log whose tags are values: a tag that stands for none. */
#define TIME_LOG_UNKNOWN (UINT32_MAX - 1)

struct time_log_entry {
    uint32_t wait; /* nanoseconds since the entry before */
    uint32_t tag;
};

struct time_log_block {
    uint64_t offset; /* in the spool */
    int64_t last;
};

/* Zero it, and set its spool. */
struct time_log {
    struct spool *spool;
    int64_t last; /* the latest time */
    ARRAY(struct time_log_entry) latest;
    ARRAY(struct time_log_block) blocks;
    size_t unfilled; /* entries that the last block lacks, in a closed log */
};

/* An earlier time than the last is taken to be the last. */
void time_log_add(struct time_log *log, int64_t time, uint32_t tag);

/* The same, but if the last entry has this tag, it may be moved to the new time instead. */
void time_log_extend(struct time_log *log, int64_t time, uint32_t tag);

/* Moves the latest entries to the spool too. Nothing may be added afterwards. */
void time_log_close(struct time_log *log);

/* Returns the log, and leaves an empty one in its place. */
struct time_log time_log_move(struct time_log *log);

void time_log_free(struct time_log *log);

/* Zero it, and set its log. */
struct time_log_reader {
    const struct time_log *log;
    int64_t time; /* of the entry that was read last */
    uint32_t tag;

    size_t next_block;
    const struct time_log_entry *at, *end;
    struct time_log_entry block[TIME_LOG_BLOCK];
};

/* Starts a reader at the block that has the first entry after `time`. */
void time_log_seek(struct time_log_reader *reader, const struct time_log *log, int64_t time);

/* Reads the next entry. False at the end, or after an I/O error. */
bool time_log_next(struct time_log_reader *reader);
