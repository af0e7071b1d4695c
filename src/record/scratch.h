/* A private copy of the recording, for the analysis to read in place of the output. That may be
 * CSV, a power trace or a stream, may not all have been written, or may be changed by the job.
 *
 * The newest 8 MiB of blocks are in memory. Older blocks are not copied while the output is a
 * recording that holds them all. Otherwise they go to an unnamed file in TMPDIR, of at most 1 GiB,
 * or 128 MiB on tmpfs. Like the output, that file stops growing before the disk is full. Past any
 * of the file's limits the whole copy is dropped. */
#pragma once

#include "base/buffer.h"
#include "base/output.h"
#include "store/writer.h"

struct scratch {
    struct block_observer observer; /* give this to the recording's writer */
    const struct output *output;    /* where that writer writes, if it is a file; or NULL */
    int64_t size;                   /* of the whole recording, with its header */

    /* The recording is in these three pieces, in this order. */
    int64_t in_output; /* bytes at the output's start; if none, the header is implied */
    struct output file;
    struct buffer memory;

    bool dropped;
    struct error why_dropped;
};

/* `sharers` is as in struct output. */
void scratch_init(struct scratch *scratch, const struct output *output, int sharers);

/* Whether the whole recording was written to the output, and is not known to have been lost. */
bool scratch_output_is_whole(const struct scratch *scratch);

/* Fails if the copy is not whole. */
bool scratch_check(const struct scratch *scratch, struct error *error);

/* Writes the recording to a pipe, and stops early if the pipe's reader goes. `output` is a
 * descriptor for reading the output file, since the writer's own may have been closed. */
void scratch_write(const struct scratch *scratch, int output, int pipe);
