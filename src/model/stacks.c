#include "model/stacks.h"

#include "model/event.h"

static const char *intern(struct stack_table *table, const char *text)
{
    uint32_t number = names_add_cut(&table->texts, text, EVENT_NAME_MAX);
    return table->texts.list.at[number];
}

static size_t depth_of(const struct stack_table *table, uint32_t stack)
{
    return stack ? table->depths.at[stack - 1] : 0;
}

uint32_t stacks_add(struct stack_table *table, struct stack_frame frame)
{
    if (depth_of(table, frame.caller) == STACK_DEPTH_MAX)
        frame.caller = stacks_get(table, frame.caller).caller;
    frame.function = intern(table, frame.function);
    frame.file = intern(table, frame.file);
    uint64_t key = map_mix(0, map_key((int32_t)frame.caller, frame.line));
    key = map_mix(map_mix(key, (uintptr_t)frame.function), (uintptr_t)frame.file);

    /* Frames with one hash take the keys that follow it. Equal texts have the same address. */
    for (const int64_t *stack; (stack = map_find(&table->by_hash, key)); key++) {
        struct stack_frame known = stacks_get(table, (uint32_t)*stack);
        if (known.caller == frame.caller && known.line == frame.line &&
            known.function == frame.function && known.file == frame.file)
            return (uint32_t)*stack;
    }
    uint16_t depth = (uint16_t)(depth_of(table, frame.caller) + 1);
    ARRAY_PUSH(table->frames, frame);
    ARRAY_PUSH(table->depths, depth);
    *map_get_or_add(&table->by_hash, key) = (int64_t)table->frames.count;
    return (uint32_t)table->frames.count;
}

size_t stacks_unwind(const struct stack_table *table, uint32_t stack,
                     struct stack_frame frames[STACK_DEPTH_MAX])
{
    size_t depth = depth_of(table, stack);

    for (size_t i = depth; i-- > 0; stack = frames[i].caller)
        frames[i] = stacks_get(table, stack);
    return depth;
}

uint32_t stacks_append(struct stack_table *to, uint32_t caller, const struct stack_table *from,
                       uint32_t stack)
{
    struct stack_frame frames[STACK_DEPTH_MAX];
    size_t depth = stacks_unwind(from, stack, frames);

    for (size_t i = 0; i < depth; i++) {
        frames[i].caller = caller;
        caller = stacks_add(to, frames[i]);
    }
    return caller;
}

uint32_t stacks_copy(struct stack_table *to, const struct stack_table *from, uint32_t stack)
{
    return stacks_append(to, 0, from, stack);
}

size_t stacks_size(const struct stack_table *table)
{
    return table->frames.count * (sizeof *table->frames.at + sizeof(struct map_entry)) +
           table->texts.bytes;
}

void stacks_clear(struct stack_table *table)
{
    table->frames.count = table->depths.count = 0;
    names_clear(&table->texts);
    map_clear(&table->by_hash);
}

void stacks_free(struct stack_table *table)
{
    free(table->frames.at);
    free(table->depths.at);
    names_free(&table->texts);
    map_free(&table->by_hash);
    *table = (struct stack_table){0};
}
