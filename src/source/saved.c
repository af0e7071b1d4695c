#include "source/saved.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "import/input.h"

/* Its keys may have been reordered, and only the first chunk is seen, so any of these tells it. */
static bool is_analysis(struct input *input)
{
    static const char *const keys[] = {"\"duration_s\"", "\"in_job\"", "\"share_pct\"",
                                       "\"warm_up\"", "\"energy_breakdown\""};
    const char *text = input_as_text(input) ? buffer_text(&input->bytes) + input->used : "";
    bool has_key = false;

    for (size_t i = 0; i < LENGTH(keys); i++)
        has_key |= strstr(text, keys[i]) != NULL;
    return has_key && text[strspn(text, " \t\r\n")] == '{' && !strstr(text, "\"traceEvents\"") &&
           !strstr(text, "\"ph\"");
}

static bool read_rest(struct input *input, struct buffer *json, struct error *error)
{
    do {
        buffer_add(json, input->bytes.data + input->used, input->bytes.size - input->used);
        input->used = input->bytes.size;
    } while (input_refill(input));
    return !input->failed || FAIL(error, "%s", input->error.message);
}

bool saved_read_or_open(char *path, const struct source_options *options, struct buffer *json,
                        struct source **source, struct error *error)
{
    struct stat status = {0};
    bool is_pipe = text_equal(path, "-") || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
    struct input input;

    if (!is_pipe && !S_ISREG(status.st_mode))
        return (*source = source_open(&path, 1, options, error)) != NULL;
    bool done = input_open(&input, path, error) &&
                (!is_pipe || input_make_seekable(&input) || FAIL(error, "%s", input.error.message));
    if (done && is_analysis(&input))
        done = read_rest(&input, json, error);
    else if (done && is_pipe && lseek(input.fd, 0, SEEK_SET) == 0)
        done = (*source = source_open_descriptor(dup(input.fd), path, options, error)) != NULL;
    else if (done)
        done = (*source = source_open(&path, 1, options, error)) != NULL;
    input_close(&input);
    return done;
}
