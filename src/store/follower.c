#include "store/follower.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "model/redact.h"
#include "model/validator.h"
#include "store/reader.h"

enum { BYTES_AT_ONCE = 1 << 20 };

struct follower {
    char *path;
    struct redactor redactor;
    struct sink *validator;
    struct store_reader *reader;
    off_t size;     /* when it was last read */
    char head[128]; /* shows that a file was written over, which keeps its inode */
};

static bool holds_samples(void *context, const struct store_block *block)
{
    (void)context;
    return block->label.kind == BLOCK_SAMPLES;
}

struct follower *follower_new(const char *path, bool with_events, struct sink *sink)
{
    struct follower *follower = memory_new(sizeof *follower);

    follower->path = memory_checked(strdup(path));
    follower->redactor = redactor_new(sink);
    follower->validator = validator_new(&follower->redactor.sink);
    follower->reader = store_reader_new(
        follower->path, &(struct store_scope){.wants = with_events ? NULL : holds_samples},
        follower->validator);
    return follower;
}

static bool is_the_same_file(struct follower *follower, int fd, off_t size)
{
    char head[sizeof follower->head] = {0};

    if (size < follower->size || pread(fd, head, sizeof head, 0) < 0 ||
        memcmp(head, follower->head, MIN((size_t)follower->size, sizeof head)) != 0)
        return false;
    memcpy(follower->head, head, sizeof head);
    return true;
}

static enum follow_result read_on(struct follower *follower, int fd)
{
    uint64_t until = store_reader_offset(follower->reader) + BYTES_AT_ONCE;
    struct stat status;
    struct error ignored;

    if (fstat(fd, &status) != 0 || !is_the_same_file(follower, fd, status.st_size) ||
        !store_reader_advance(follower->reader,
                              &(struct storage){.fd = fd, .size = (uint64_t)status.st_size}, until,
                              &ignored))
        return FOLLOW_REPLACED;
    bool grew = status.st_size > follower->size;
    follower->size = status.st_size;
    if (store_reader_offset(follower->reader) >= until)
        return FOLLOW_BEHIND;
    return grew ? FOLLOW_GREW : FOLLOW_NOTHING_NEW;
}

enum follow_result follower_read(struct follower *follower)
{
    int fd = file_open("%s", follower->path);

    if (fd < 0)
        return FOLLOW_REPLACED;
    enum follow_result result = read_on(follower, fd);
    close(fd);
    return result;
}

void follower_free(struct follower *follower)
{
    store_reader_free(follower->reader);
    validator_free(follower->validator);
    free(follower->path);
    free(follower);
}
