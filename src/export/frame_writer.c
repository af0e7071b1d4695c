#include "export/frame_writer.h"

#include <inttypes.h>

#include "base/text.h"

enum { TABLE_BYTES_MAX = 32 << 20 };

void frame_writer_begin_batch(struct frame_writer *writer)
{
    FOR_EACH(number, writer->numbers)
        *number = 0;
    if (stacks_size(&writer->stacks) > TABLE_BYTES_MAX) {
        writer->earlier += writer->stacks.frames.count;
        stacks_clear(&writer->stacks);
    }
}

/* It needs no quotes in a CSV cell, whatever a spreadsheet's delimiter is. */
static void add_word(struct buffer *out, const char *text)
{
    buffer_add_char(out, ' ');
    while (*text)
        text = text_add_escaped_character(out, text, " %\",;");
}

static void define(struct frame_writer *writer, uint32_t stack)
{
    struct stack_frame frame = stacks_get(&writer->stacks, stack);
    struct buffer text = {0};

    buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %d", writer->earlier + stack,
                  frame.caller ? writer->earlier + frame.caller : 0, frame.line);
    add_word(&text, frame.function);
    add_word(&text, frame.file);
    writer->define(writer->context, buffer_text(&text));
    buffer_free(&text);
}

uint64_t frame_writer_number(struct frame_writer *writer, const struct events *events,
                             const struct event *event)
{
    if (!event->stack || event->kind == EVENT_PYTHON)
        return 0;
    ARRAY_EXTEND(writer->numbers, event->stack);
    uint32_t *number = &writer->numbers.at[event->stack];
    size_t defined = writer->stacks.frames.count;
    if (!*number)
        *number = stacks_copy(&writer->stacks, events->stacks, event->stack);
    while (defined < writer->stacks.frames.count)
        define(writer, (uint32_t)++defined);
    return writer->earlier + *number;
}

void frame_writer_free(struct frame_writer *writer)
{
    stacks_free(&writer->stacks);
    free(writer->numbers.at);
}
