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

enum { GZIP_WINDOW = 16 + MAX_WBITS };

/* zlib's gzread() would do this, but cannot say how much of a pipe it has used. */
struct unpacker {
    z_stream stream;
    bool gzipped;
    bool in_member; /* of a gzip file, which may be several that were joined */
    bool exhausted;
    int64_t fetched;
    unsigned char stored[INPUT_CHUNK];
};

static bool fail(struct input *input, const char *cause)
{
    input->failed = input->at_end = true;
    return FAIL(&input->error, "%s: %s", input->path, cause);
}

/* Returns whether `wanted` of the stored bytes are at hand. */
static bool fetch(struct input *input, unsigned wanted)
{
    struct unpacker *unpacker = input->unpacker;
    z_stream *stream = &unpacker->stream;

    while (stream->avail_in < wanted && !unpacker->exhausted) {
        stream->next_in = memmove(unpacker->stored, stream->next_in, stream->avail_in);
        ssize_t got = read(input->fd, unpacker->stored + stream->avail_in,
                           sizeof unpacker->stored - stream->avail_in);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            fail(input, strerror(errno));
        unpacker->exhausted = got <= 0;
        stream->avail_in += (unsigned)MAX(got, 0);
        unpacker->fetched += MAX(got, 0);
    }
    return stream->avail_in >= wanted;
}

static bool is_at_gzip_member(struct input *input)
{
    return fetch(input, 2) && memcmp(input->unpacker->stream.next_in, "\x1f\x8b", 2) == 0;
}

/* Adds to the stream's output. False at the end; what follows the last member is ignored. */
static bool unpack(struct input *input)
{
    struct unpacker *unpacker = input->unpacker;
    z_stream *stream = &unpacker->stream;

    if (!unpacker->gzipped) {
        unsigned size = fetch(input, 1) ? MIN(stream->avail_in, stream->avail_out) : 0;
        stream->next_out = mempcpy(stream->next_out, stream->next_in, size);
        stream->next_in += size;
        stream->avail_in -= size;
        stream->avail_out -= size;
        return size > 0;
    }
    if (!unpacker->in_member && (!is_at_gzip_member(input) || inflateReset(stream) != Z_OK))
        return false;
    fetch(input, 1);
    int status = inflate(stream, Z_NO_FLUSH);
    unpacker->in_member = status != Z_STREAM_END;
    input->truncated = status == Z_BUF_ERROR;
    return status == Z_OK || status == Z_STREAM_END ||
           (!input->truncated && fail(input, "its gzip data is damaged"));
}

static int64_t stored_bytes_used(const struct input *input)
{
    return input->unpacker->fetched - input->unpacker->stream.avail_in;
}

/* Turns the bytes from `from` on into UTF-8. A character that the chunk cuts waits for the next. */
static void decode(struct input *input, size_t from)
{
    struct buffer *encoded = &input->encoded;

    buffer_add(encoded, input->bytes.data + from, input->bytes.size - from);
    input->bytes.size = from;
    size_t left = encoded->size, room = 2 * left;
    char *in = encoded->data, *out = buffer_reserve(&input->bytes, room);
    if (iconv(input->decoder, &in, &left, &out, &room) == (size_t)-1 && errno == EILSEQ)
        fail(input, "its UTF-16 text is damaged");
    input->bytes.size = (size_t)(out - input->bytes.data);
    buffer_drop_front(encoded, encoded->size - left);
}

static void stop_decoding(struct input *input)
{
    if (input->decoder)
        iconv_close(input->decoder);
    input->decoder = NULL;
    buffer_free(&input->encoded);
}

static bool read_more(struct input *input)
{
    z_stream *stream = &input->unpacker->stream;
    size_t from = input->bytes.size;

    if (input->at_end)
        return false;
    stream->next_out = (unsigned char *)buffer_reserve(&input->bytes, INPUT_CHUNK);
    stream->avail_out = INPUT_CHUNK;
    while (stream->avail_out > 0 && !input->at_end)
        input->at_end |= !unpack(input);
    if (input->failed)
        return false;
    unsigned got = INPUT_CHUNK - stream->avail_out;
    input->bytes.size += got;
    input->read += got;
    if (input->read > EXPANSION_JUDGED_FROM &&
        input->read / EXPANSION_MAX > stored_bytes_used(input)) {
        input->failed = input->at_end = true;
        return FAIL(&input->error,
                    "%s: it unpacks to more than %d times its size; if that is "
                    "right, gunzip it first",
                    input->path, EXPANSION_MAX);
    }
    if (input->decoder)
        decode(input, from);
    return got > 0;
}

static void begin_unpacking(struct input *input)
{
    struct unpacker *unpacker = input->unpacker;

    unpacker->stream.next_in = unpacker->stored;
    unpacker->stream.avail_in = 0;
    unpacker->fetched = 0;
    unpacker->in_member = unpacker->exhausted = false;
    unpacker->gzipped = is_at_gzip_member(input);
}

static void attach(struct input *input, int fd)
{
    struct stat status;

    input->fd = fd;
    input->size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    input->start = MAX(lseek(fd, 0, SEEK_CUR), 0);
}

/* Takes over the descriptor. If that is -1, errno says why. */
static bool open_descriptor(struct input *input, const char *path, int fd, struct error *error)
{
    *input = (struct input){.path = path};
    if (fd < 0)
        return FAIL(error, "%s: %s", path, strerror(errno));
    input->unpacker = memory_new(sizeof *input->unpacker);
    if (inflateInit2(&input->unpacker->stream, GZIP_WINDOW) != Z_OK)
        memory_checked(NULL);
    attach(input, fd);
    begin_unpacking(input);
    read_more(input);
    return !input->failed || FAIL(error, "%s", input->error.message);
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    return open_descriptor(
        input, path, text_equal(path, "-") ? dup(STDIN_FILENO) : file_open("%s", path), error);
}

bool input_open_copy(struct input *input, const char *path, int fd, struct error *error)
{
    bool opened = open_descriptor(input, path, lseek(fd, 0, SEEK_SET) < 0 ? -1 : dup(fd), error);

    input->copied = true;
    return opened;
}

void input_close(struct input *input)
{
    if (input->unpacker) {
        inflateEnd(&input->unpacker->stream);
        close(input->fd);
    }
    free(input->unpacker);
    stop_decoding(input);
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
               ? (double)stored_bytes_used(input) / (double)input->size
               : 0;
}

bool input_rewind(struct input *input)
{
    lseek(input->fd, input->start, SEEK_SET);
    begin_unpacking(input);
    input->bytes.size = input->used = 0;
    input->read = 0;
    input->line = 0;
    input->at_end = input->after_return = input->unterminated = false;
    stop_decoding(input);
    read_more(input);
    return !input->failed;
}

bool input_make_seekable(struct input *input)
{
    if (input->size && !input->unpacker->gzipped)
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
    input->lacks_scratch = !written;
    if (copy < 0) {
        input->failed = true;
        return FAIL(&input->error, "%s: cannot make a working copy in %s: %s", input->path, folder,
                    strerror(errno));
    }
    input->failed |= !written;
    close(input->fd);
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

    /* Windows PowerShell redirects into UTF-16, and Excel's "Unicode text" is that too. */
    if (text_after(start, "\xff\xfe") || text_after(start, "\xfe\xff")) {
        iconv_t decoder = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)decoder == -1)
            return fail(input, "this C library cannot read UTF-16");
        input->decoder = decoder;
        decode(input, 0);
        start = buffer_text(&input->bytes);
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
