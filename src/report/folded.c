#include "report/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

/* The form has no way to quote a semicolon. */
static void add_text(struct buffer *out, const char *text)
{
    size_t start = out->size;

    text_add_printable(out, text, SIZE_MAX);
    for (char *at = buffer_text(out) + start; (at = strchr(at, ';'));)
        *at = ',';
}

static char *format_row(const struct stack_profile *profile, const struct stack_time *row)
{
    struct stack_frame frames[STACK_DEPTH_MAX];
    struct buffer line = {0};

    buffer_add_text(&line, row->state ? thread_states[row->state].words : "GPU work");
    for (size_t i = 0, depth = stacks_unwind(&profile->stacks, row->stack, frames); i < depth;
         i++) {
        buffer_add_char(&line, ';');
        add_text(&line, frames[i].function);
        if (!*frames[i].file)
            continue;
        buffer_add_text(&line, " (");
        add_text(&line, text_basename(frames[i].file));
        buffer_printf(&line, frames[i].line > 0 ? ":%d)" : ")", frames[i].line);
    }
    buffer_printf(&line, " %" PRId64 "\n", row->time / MICROSECOND + (row->time % MICROSECOND > 0));
    return buffer_text(&line);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void folded_add(const struct stack_profile *profile, struct buffer *out)
{
    ARRAY(char *) lines = {0};

    ARRAY_RESERVE(lines, profile->times.count);
    FOR_EACH(row, profile->times)
        ARRAY_PUSH(lines, format_row(profile, row));
    qsort((void *)lines.at, lines.count, sizeof *lines.at, compare_lines);
    FOR_EACH(line, lines) {
        buffer_add_text(out, *line);
        free(*line);
    }
    free((void *)lines.at);
}
