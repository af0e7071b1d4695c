/* The bytes of a recording, which are either in an open file or in a spool. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"
#include "base/spool.h"

/* A byte range of the recording that is contiguous in the spool. */
struct extent {
    uint64_t start;    /* in the recording */
    uint64_t in_spool; /* the offset of the same byte */
};

/* Set `fd` and `size` for a file, or only `spool` for a recording that is yet to be appended. */
struct storage {
    int fd;
    uint64_t size;
    struct spool *spool;
    ARRAY(struct extent) extents;
};

/* Only for a spool. spool_check() reports any failure. */
void storage_append(struct storage *storage, const void *bytes, size_t size);

/* Returns how many bytes it read, which is fewer only at the end, or -1 with errno set. Several
 * threads may read at once. */
ssize_t storage_read(const struct storage *storage, uint64_t offset, void *bytes, size_t size);

/* Leaves the file open, and the spool as it is. */
void storage_free(struct storage *storage);
