/* A file that gpuwhy writes. It remembers its first failure, so writers need not check each write,
 * and the owner reports the error once. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct output {
    int fd;      /* -1 if it is not open */
    int failure; /* the first errno, or 0 */
    char path[PATH_MAX];
    int64_t written;

    /* How many outputs share the disk with a running job, or 0. If above 0, writing stops before
     * the disk is full, and each output may use an equal part of the space that the job can
     * spare. */
    int sharers;
    bool yielded; /* the last write was refused, to leave the free space to the job */
};

/* Opens a stream, or empties a file and writes it in place. */
void output_open(struct output *output, const char *path);

bool output_write(struct output *output, const void *bytes, size_t size);
void output_close(struct output *output);

/* Whether `size` more bytes would leave a running job its room on the disk. */
bool output_has_room(const struct output *output, int64_t size);

/* Remembers errno, for a writer that used the descriptor itself. */
void output_fail(struct output *output);

/* Fails if any operation on the output has failed. */
bool output_check(const struct output *output, struct error *error);

/* If `path` names one of this process's descriptors, as /dev/stdout does, returns a close-on-exec
 * duplicate of that descriptor. Otherwise -1. */
int output_hold(const char *path);

/* True for a device, a pipe, or a name for a descriptor such as /dev/stdout or "-". */
bool output_is_stream(const char *path);
