#include "store/follower.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "model/redact.h"
#include "model/validator.h"
#include "store/frame.h"
#include "store/reader.h"

enum { CHUNK_SIZE = 1 << 16, CHUNKS_AT_ONCE = 16 };

struct follower {
    char *path;
    struct redactor redactor;
    struct sink *validator;
    struct store_reader *reader;
    off_t offset;
    char head[128]; /* tells a file that was written over, whose inode stays */
};

bool follower_can_follow(const char *path)
{
    char head[FRAME_HEADER_SIZE + 1];
    return file_read(head, sizeof head, "%s", path) == FRAME_HEADER_SIZE &&
           frame_has_signature((uint8_t *)head, FRAME_HEADER_SIZE);
}

struct follower *follower_new(const char *path, struct sink *sink)
{
    struct follower *follower = memory_new(sizeof *follower);

    follower->path = memory_checked(strdup(path));
    follower->redactor = redactor_new(sink);
    follower->validator = validator_new(&follower->redactor.sink);
    follower->reader = store_reader_new(follower->path, follower->validator);
    return follower;
}

const char *follower_path(const struct follower *follower)
{
    return follower->path;
}

static bool is_the_same_file(struct follower *follower, int fd)
{
    char head[sizeof follower->head] = {0};
    struct stat status;

    if (fstat(fd, &status) != 0 || status.st_size < follower->offset ||
        pread(fd, head, sizeof head, 0) < 0 ||
        memcmp(head, follower->head, MIN((size_t)follower->offset, sizeof head)) != 0)
        return false;
    memcpy(follower->head, head, sizeof head);
    return true;
}

static enum follow_result read_on(struct follower *follower, int fd)
{
    char chunk[CHUNK_SIZE];
    struct error too_new;

    for (int count = 0; count < CHUNKS_AT_ONCE; count++) {
        ssize_t size = pread(fd, chunk, sizeof chunk, follower->offset);
        if (size <= 0)
            return count ? FOLLOW_GREW : FOLLOW_NOTHING_NEW;
        if (!store_reader_feed(follower->reader, chunk, (size_t)size, &too_new))
            return FOLLOW_REPLACED;
        follower->offset += size;
    }
    return FOLLOW_BEHIND;
}

enum follow_result follower_read(struct follower *follower)
{
    int fd = file_open("%s", follower->path);

    if (fd < 0)
        return FOLLOW_REPLACED;
    enum follow_result result =
        is_the_same_file(follower, fd) ? read_on(follower, fd) : FOLLOW_REPLACED;
    close(fd);
    return result;
}

void follower_free(struct follower *follower)
{
    store_reader_close(follower->reader);
    validator_free(follower->validator);
    free(follower->path);
    free(follower);
}
