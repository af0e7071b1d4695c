#include "store/storage.h"

#include <errno.h>
#include <unistd.h>

void storage_append(struct storage *storage, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    struct extent extent = {storage->size, spool_append(storage->spool, bytes, size)};
    ARRAY_PUSH(storage->extents, extent);
    storage->size += size;
}

/* Reads up to the end of the extent that holds `offset`. */
static ssize_t read_extent(const struct storage *storage, uint64_t offset, void *bytes, size_t size)
{
    const struct extent *extents = storage->extents.at;
    size_t low = 0, high = storage->extents.count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(extents[middle].start <= offset ? &low : &high) = middle;
    }
    if (high < storage->extents.count)
        size = MIN(size, extents[high].start - offset);
    if (spool_read(storage->spool, extents[low].in_spool + offset - extents[low].start, bytes,
                   size))
        return (ssize_t)size;
    errno = EIO;
    return -1;
}

ssize_t storage_read(const struct storage *storage, uint64_t offset, void *bytes, size_t size)
{
    size_t done = 0;

    size = offset < storage->size ? MIN(size, storage->size - offset) : 0;
    while (done < size) {
        char *rest = (char *)bytes + done;
        ssize_t got = storage->spool
                          ? read_extent(storage, offset + done, rest, size - done)
                          : pread(storage->fd, rest, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(got, 0);
    }
    return (ssize_t)done;
}

void storage_free(struct storage *storage)
{
    free(storage->extents.at);
}
