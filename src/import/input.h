/* A file to be read, gzipped or not, as bytes or as lines of UTF-8 or UTF-16 text. */
#pragma once

#include <iconv.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

enum { INPUT_LINE_MAX = 1 << 20, INPUT_CHUNK = 1 << 16 };

struct input {
    const char *path;
    struct buffer bytes; /* what has been read; the first `used` bytes are consumed */
    size_t line;         /* the number of the last line returned */
    bool unterminated;   /* that line has no line break after it */
    bool truncated;      /* the compressed data ends early */
    bool failed;
    bool lacks_scratch; /* reading failed for want of a working copy in TMPDIR */
    struct error error;
    /* NULL until an importer finds that the file is not in its format. The importer then sets it to
     * a sentence of advice, or to "". */
    const char *foreign;

    struct unpacker *unpacker;
    int fd;
    int64_t start; /* the offset of `fd` when it was opened */
    bool copied;   /* `fd` is a temporary copy */
    int64_t size;  /* of a regular file, as it is stored; otherwise 0 */
    int64_t read;  /* bytes so far, after unpacking */
    size_t used;
    bool at_end;
    bool after_return;     /* the last line ended in CR */
    iconv_t decoder;       /* NULL unless the file is UTF-16 */
    struct buffer encoded; /* read, and not yet decoded */
};

/* Reads the first chunk into `bytes`. "-" is standard input. Close it even if this fails. */
bool input_open(struct input *input, const char *path, struct error *error);

/* The same, for a copy of `path` in the open file `fd`, whose offset it moves. */
bool input_open_copy(struct input *input, const char *path, int fd, struct error *error);
void input_close(struct input *input);

/* Replaces `bytes` with the next chunk. False at the end, or if `failed`. */
bool input_next_chunk(struct input *input);

/* The fraction of the file that has been read, or 0 if that is unknown. */
double input_part_read(const struct input *input);

/* Copies a pipe or a gzipped file to TMPDIR, so that `fd` is a plain regular file. Call it while
 * `bytes` is the first chunk. Afterwards the input is at its start again. */
bool input_make_seekable(struct input *input);

/* Goes back to the start of a regular file. */
bool input_rewind(struct input *input);

/* Drops the consumed bytes, and appends the next chunk. False at the end, or if `failed`. */
bool input_refill(struct input *input);

/* To be called before the first line. False if the file is not text. */
bool input_as_text(struct input *input);

/* The next line, which the caller may change; it ends at LF, CRLF or CR. NULL at the end, or if
 * `failed`. */
char *input_line(struct input *input);
