#include "record/scratch.h"

#include <errno.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "store/frame.h"

#define MEMORY_MAX (8 * MIB)
#define FILE_MAX GIB
/* Such a file counts against the job's memory limit. */
#define TMPFS_FILE_MAX (128 * MIB)

enum { TMPFS_TYPE = 0x01021994 };

bool scratch_output_is_whole(const struct scratch *scratch)
{
    const struct output *output = scratch->output;
    return output && !output->failure && output->written == scratch->size;
}

static int64_t largest_size(int fd)
{
    struct statfs disk;
    return fstatfs(fd, &disk) == 0 && disk.f_type == TMPFS_TYPE ? TMPFS_FILE_MAX : FILE_MAX;
}

/* The piece that is in the output counts too, since the analysis copies all that it is piped. */
static bool fits(const struct scratch *scratch, int64_t limit, struct error *error)
{
    return scratch->size <= limit ||
           FAIL(error, "the analysis would need a working copy of over %s in %s",
                units_bytes((double)limit).text, file_scratch_folder());
}

static bool move_to_file(struct scratch *scratch, struct error *error)
{
    struct output *file = &scratch->file;

    if (file->fd < 0)
        file->fd = file_open_scratch();
    if (file->fd >= 0 && !fits(scratch, largest_size(file->fd), error))
        return false;
    return (file->fd >= 0 && output_write(file, scratch->memory.data, scratch->memory.size)) ||
           FAIL(error, "a working copy for the analysis could not be kept in %s (%s)",
                file_scratch_folder(), strerror(errno));
}

static void take_blocks(struct block_observer *observer, const void *bytes, size_t size)
{
    struct scratch *scratch = (struct scratch *)observer;

    scratch->size += (int64_t)size;
    if (scratch->dropped)
        return;
    buffer_add(&scratch->memory, bytes, size);
    if (scratch->memory.size < MEMORY_MAX)
        return;
    if (scratch_output_is_whole(scratch))
        scratch->in_output = scratch->size;
    else
        scratch->dropped = !move_to_file(scratch, &scratch->why_dropped);
    scratch->memory.size = 0;
    if (scratch->dropped) {
        output_close(&scratch->file);
        buffer_free(&scratch->memory);
    }
}

void scratch_init(struct scratch *scratch, const struct output *output, int sharers)
{
    *scratch = (struct scratch){.observer = {take_blocks},
                                .output = output,
                                .size = FRAME_HEADER_SIZE,
                                .file = {.fd = -1, .sharers = sharers}};
}

bool scratch_check(const struct scratch *scratch, struct error *error)
{
    if (scratch->dropped)
        return FAIL(error, "%s", scratch->why_dropped.message);
    if (scratch->in_output && scratch->output->written < scratch->in_output)
        return FAIL(error, "the start of the recording was lost");
    return fits(scratch, FILE_MAX, error);
}

static bool copy_start(int from, int64_t size, int to)
{
    char piece[1 << 16];

    for (int64_t at = 0; at < size;) {
        ssize_t got = pread(from, piece, (size_t)MIN(size - at, (int64_t)sizeof piece), at);
        if (got <= 0 || !file_write(to, piece, (size_t)got))
            return false;
        at += got;
    }
    return true;
}

void scratch_write(const struct scratch *scratch, int output, int pipe)
{
    uint8_t header[FRAME_HEADER_SIZE];

    frame_put_header(header);
    bool begun = scratch->in_output ? copy_start(output, scratch->in_output, pipe)
                                    : file_write(pipe, header, sizeof header);
    if (begun && copy_start(scratch->file.fd, scratch->file.written, pipe))
        file_write(pipe, scratch->memory.data, scratch->memory.size);
}
