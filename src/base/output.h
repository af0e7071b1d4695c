/* A file that gpuwhy writes. It remembers its first failure, so that writers carry on and their
 * owner reports once. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct output {
    int fd;      /* -1 if it is not open */
    int failure; /* the first errno, or 0 */
    char path[PATH_MAX];
};

/* An existing regular file is moved aside to NAME.~N~ unless `overwrite`. Devices, pipes and "-"
 * (standard output) are written in place. */
void output_open(struct output *output, const char *path, bool overwrite);

/* Renames a file or a folder to NAME.~N~, if it is there. */
bool output_move_aside(const char *path, struct error *error);

/* Fails with EEXIST rather than touch a file that is there. */
void output_create(struct output *output, const char *path);

bool output_write(struct output *output, const void *bytes, size_t size);
void output_close(struct output *output);

/* Remembers errno, for a writer that used the descriptor itself. */
void output_fail(struct output *output);

/* Fails if anything so far has. */
bool output_check(const struct output *output, struct error *error);

/* If `path` names one of this process's descriptors, as /dev/stdout does, returns a copy of it that
 * no child inherits through exec. Otherwise -1. */
int output_hold(const char *path);

/* True for a device, a pipe, or a name for a descriptor such as /dev/stdout. */
bool output_is_stream(const char *path);
