/* A sink that writes a recording. Each flush appends whole blocks with one write. */
#pragma once

#include "base/output.h"
#include "model/sink.h"

/* The output must outlive the writer. It may be NULL if only an observer wants the blocks. */
struct sink *store_writer_new(struct output *output);

struct block_observer {
    void (*take)(struct block_observer *observer, const void *blocks, size_t size);
};

/* Gives the observer every block, but not the recording's header, just after the attempt to write
 * the block, whether or not the write succeeded. */
void store_writer_observe(struct sink *writer, struct block_observer *observer);

/* Writes what is left, and frees the writer. */
void store_writer_close(struct sink *writer);
