#include "base/spool.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* Offsets from here on are in the file. */
#define IN_FILE (UINT64_C(1) << 62)

struct spool {
    pthread_mutex_t lock;
    struct buffer memory;
    size_t memory_limit;
    int fd; /* -1 until it is needed */
    uint64_t file_size;
    int failure; /* the first errno */
};

struct spool *spool_new(size_t memory_limit)
{
    struct spool *spool = memory_new(sizeof *spool);

    *spool = (struct spool){PTHREAD_MUTEX_INITIALIZER, .memory_limit = memory_limit, .fd = -1};
    return spool;
}

static uint64_t append_to_file(struct spool *spool, const void *bytes, size_t size)
{
    if (!spool->failure && spool->fd < 0)
        spool->fd = file_open_scratch();
    if (!spool->failure && (spool->fd < 0 || !file_write(spool->fd, bytes, size)))
        spool->failure = errno;
    spool->file_size += size;
    return IN_FILE + spool->file_size - size;
}

uint64_t spool_append(struct spool *spool, const void *bytes, size_t size)
{
    pthread_mutex_lock(&spool->lock);
    uint64_t offset = spool->memory.size;
    if (size <= spool->memory_limit - spool->memory.size)
        buffer_add(&spool->memory, bytes, size);
    else
        offset = append_to_file(spool, bytes, size);
    pthread_mutex_unlock(&spool->lock);
    return offset;
}

bool spool_read(struct spool *spool, uint64_t offset, void *bytes, size_t size)
{
    pthread_mutex_lock(&spool->lock);
    if (offset < IN_FILE) {
        memcpy(bytes, spool->memory.data + offset, size);
    } else if (!spool->failure) {
        ssize_t got = pread(spool->fd, bytes, size, (off_t)(offset - IN_FILE));
        spool->failure = got < 0 ? errno : (size_t)got < size ? EIO : 0;
    }
    bool read = !spool->failure;
    pthread_mutex_unlock(&spool->lock);
    return read;
}

bool spool_check(struct spool *spool, struct error *error)
{
    pthread_mutex_lock(&spool->lock);
    int failure = spool->failure;
    pthread_mutex_unlock(&spool->lock);
    return !failure ||
           FAIL(error, "cannot keep a working copy in %s: %s. Set TMPDIR to a folder with room",
                file_scratch_folder(), strerror(failure));
}

void spool_free(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    buffer_free(&spool->memory);
    free(spool);
}
