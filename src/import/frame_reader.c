#include "import/frame_reader.h"

#include "base/text.h"
#include "import/python_frame.h"

enum { TABLE_BYTES_MAX = 256 << 20 };

static uint32_t find(const struct frame_reader *reader, int64_t number)
{
    const int64_t *stack = number > 0 ? map_find(&reader->by_number, (uint64_t)number) : NULL;
    return stack ? (uint32_t)*stack : 0;
}

static bool take_number(char **rest, int64_t least, int64_t most, int64_t *number)
{
    const char *word = strsep(rest, " ");
    return *rest && text_to_integer(word, number) && *number >= least && *number <= most;
}

bool frame_reader_define(struct frame_reader *reader, const char *definition)
{
    char *copy = memory_checked(strdup(definition)), *rest = copy;
    int64_t number, caller, line;
    bool is_valid = take_number(&rest, 1, INT64_MAX, &number) &&
                    take_number(&rest, 0, INT64_MAX, &caller) &&
                    take_number(&rest, INT32_MIN, INT32_MAX, &line) &&
                    stacks_size(&reader->stacks) < TABLE_BYTES_MAX;

    if (is_valid) {
        const char *function = text_unescape(strsep(&rest, " "));
        uint32_t stack = stacks_add(
            &reader->stacks, (struct stack_frame){find(reader, caller), (int32_t)line, function,
                                                  rest ? text_unescape(rest) : ""});
        *map_get_or_add(&reader->by_number, (uint64_t)number) = stack;
    }
    free(copy);
    return is_valid;
}

uint32_t frame_reader_stack(struct frame_reader *reader, enum event_kind kind, const char *name,
                            int64_t number, struct batch *batch)
{
    uint32_t stack = find(reader, number);

    if (kind == EVENT_PYTHON)
        return python_frame_add(&batch->stacks, name);
    ARRAY_EXTEND(reader->memos, stack);
    return batch_add_stack(batch, &reader->stacks, stack, &reader->memos.at[stack]);
}

void frame_reader_free(struct frame_reader *reader)
{
    stacks_free(&reader->stacks);
    map_free(&reader->by_number);
    free(reader->memos.at);
}
