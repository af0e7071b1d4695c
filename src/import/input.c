#include "import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/* The dullest real logs shrink about 150 times, and one byte repeated shrinks 1,000 times. */
enum { EXPANSION_MAX = 500, EXPANSION_JUDGED_FROM = 64 << 20 };

/* Windows PowerShell redirects into UTF-16. Nothing beyond ASCII matters in these formats. */
static void narrow(struct input *input, size_t from)
{
    unsigned char *bytes = (unsigned char *)input->bytes.data;
    size_t to = from;

    for (size_t at = from; at + 1 < input->bytes.size; at += 2) {
        unsigned char low = bytes[at + (size_t)input->utf16_low_byte];
        unsigned char high = bytes[at + 1 - (size_t)input->utf16_low_byte];
        bytes[to++] = high == 0 && low < 0x80 ? low : high == 0 && low == 0xa0 ? ' ' : '?';
    }
    input->bytes.size = to;
}

static bool read_more(struct input *input)
{
    size_t from = input->bytes.size;
    int status;

    if (input->at_end)
        return false;
    int got = gzread(input->file, buffer_reserve(&input->bytes, INPUT_CHUNK), INPUT_CHUNK);
    gzerror(input->file, &status);
    input->truncated = status == Z_BUF_ERROR;
    input->at_end = got < INPUT_CHUNK;
    if (got < 0 && !input->truncated) {
        input->failed = true;
        return FAIL(&input->error, "%s: %s", input->path,
                    status == Z_ERRNO ? strerror(errno) : "its gzip data is damaged");
    }
    input->bytes.size += (size_t)MAX(got, 0);
    input->read += MAX(got, 0);
    if (input->read > EXPANSION_JUDGED_FROM && input->size &&
        input->read / EXPANSION_MAX > gzoffset(input->file)) {
        input->failed = input->at_end = true;
        return FAIL(&input->error,
                    "%s: it unpacks to more than %d times its size; if that is "
                    "right, gunzip it first",
                    input->path, EXPANSION_MAX);
    }
    if (input->utf16_low_byte >= 0)
        narrow(input, from);
    return got > 0;
}

static void attach(struct input *input, int fd)
{
    struct stat status;

    input->fd = fd;
    input->size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    input->file = memory_checked(gzdopen(fd, "rb"));
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : file_open("%s", path);

    *input = (struct input){.path = path, .utf16_low_byte = -1};
    if (fd < 0)
        return FAIL(error, "%s: %s", path, strerror(errno));
    attach(input, fd);
    read_more(input);
    return !input->failed || FAIL(error, "%s", input->error.message);
}

void input_close(struct input *input)
{
    if (input->file)
        gzclose(input->file);
    buffer_free(&input->bytes);
}

bool input_next_chunk(struct input *input)
{
    input->bytes.size = 0;
    return read_more(input);
}

double input_part_read(const struct input *input)
{
    return input->size > INPUT_CHUNK && input->read > INPUT_CHUNK
               ? (double)gzoffset(input->file) / (double)input->size
               : 0;
}

bool input_rewind(struct input *input)
{
    gzrewind(input->file);
    input->bytes.size = input->used = 0;
    input->read = 0;
    input->at_end = false;
    input->utf16_low_byte = -1;
    read_more(input);
    return !input->failed;
}

bool input_make_seekable(struct input *input, bool plain)
{
    if (input->size && (!plain || gzdirect(input->file)))
        return true;
    const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    char path[PATH_MAX];

    TEXT_FORMAT(path, "%s/gpuwhy-XXXXXX", folder);
    int copy = mkostemp(path, O_CLOEXEC);
    bool written = copy >= 0 && unlink(path) == 0;
    for (bool more = true; written && more; more = input_next_chunk(input)) {
        written =
            file_write(copy, input->bytes.data + input->used, input->bytes.size - input->used);
        input->used = 0;
        if (!written)
            error_set(&input->error, "%s: cannot make a working copy in %s: %s", input->path,
                      folder, strerror(errno));
    }
    if (copy < 0) {
        input->failed = true;
        return FAIL(&input->error, "%s: cannot make a working copy in %s: %s", input->path, folder,
                    strerror(errno));
    }
    input->failed |= !written;
    gzclose(input->file);
    lseek(copy, 0, SEEK_SET);
    attach(input, copy);
    input->copied = true;
    return !input->failed && input_rewind(input);
}

bool input_refill(struct input *input)
{
    buffer_drop_front(&input->bytes, input->used);
    input->used = 0;
    return read_more(input);
}

bool input_as_text(struct input *input)
{
    const char *start = buffer_text(&input->bytes);
    size_t controls = 0;

    if (text_after(start, "\xff\xfe") || text_after(start, "\xfe\xff")) {
        input->utf16_low_byte = text_after(start, "\xff\xfe") ? 0 : 1;
        narrow(input, 0);
        input->used = 1;
    } else if (text_after(start, "\xef\xbb\xbf")) {
        input->used = 3;
    }
    /* Only the start is judged: a crash can leave a block of NULs later in a log. */
    size_t judged = MIN(input->bytes.size, 256);
    for (size_t i = 0; i < judged; i++)
        controls += (unsigned char)start[i] < '\t' || (start[i] > '\r' && start[i] < '\x1a');
    return controls * 50 <= judged;
}

char *input_line(struct input *input)
{
    for (size_t scanned = 0;;) {
        char *start = buffer_text(&input->bytes) + input->used;
        size_t left = input->bytes.size - input->used;
        if (left > 0 && (*start == '\0' || (input->after_return && *start == '\n'))) {
            input->after_return = false;
            input->used++;
            continue;
        }
        while (scanned < left && start[scanned] != '\n' && start[scanned] != '\r')
            scanned++;
        if (scanned > INPUT_LINE_MAX) {
            input->failed = true;
            error_set(&input->error, "%s:%zu: the line is longer than %d bytes", input->path,
                      input->line + 1, INPUT_LINE_MAX);
        }
        if (input->failed || (left == 0 && input->at_end))
            return NULL;
        if (scanned < left || input->at_end) {
            input->unterminated = scanned == left;
            input->after_return = start[scanned] == '\r';
            input->used += MIN(scanned + 1, left);
            input->line++;
            start[scanned] = '\0';
            return start;
        }
        input_refill(input);
    }
}
