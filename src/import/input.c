#include "import/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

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
    if (input->utf16_low_byte >= 0)
        narrow(input, from);
    return got > 0;
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : file_open("%s", path);

    *input = (struct input){.path = path, .utf16_low_byte = -1};
    if (fd < 0)
        return FAIL(error, "%s: %s", path, strerror(errno));
    input->file = memory_checked(gzdopen(fd, "rb"));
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
        buffer_drop_front(&input->bytes, input->used);
        input->used = 0;
        read_more(input);
    }
}
