/* Reading the small files of /proc and /sys, and writing whole buffers. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Opens the named file for reading. Returns -1, with errno set, on failure. */
PRINTF_LIKE(1) int file_open(const char *format, ...);

/* Reads from the start of an open file with one call, and adds a NUL. Returns the size or -1. */
ssize_t file_reread(int fd, char *text, size_t size);

/* Replaces `out` with everything in an open file, from its start. */
bool file_reread_all(int fd, struct buffer *out);

/* Opens, reads and closes the named file. On failure `text` is empty and the result is -1. */
PRINTF_LIKE(3) ssize_t file_read(char *text, size_t size, const char *format, ...);

/* Finds a file of the installed tree, such as "lib/gpuwhy", relative to the running program. */
bool file_installed(const char *name, char path[PATH_MAX], struct error *error);

/* TMPDIR, or /tmp. */
const char *file_scratch_folder(void);

/* Creates a private file with no name in the scratch folder. Returns -1, with errno set, on
 * failure. */
int file_open_scratch(void);

/* Writes all `size` bytes, waiting if the descriptor is non-blocking. Sets errno on failure. */
bool file_write(int fd, const void *bytes, size_t size);

/* Points stdin, stdout and stderr at /dev/null, and closes every other descriptor not in `keep`. */
void file_close_inherited(const int *keep, size_t count);
