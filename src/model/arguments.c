#include "model/arguments.h"

#include "model/event.h"

static const char *intern(struct argument_table *table, const char *text)
{
    uint32_t number = names_add_cut(&table->texts, text, EVENT_NAME_MAX);
    return table->texts.list.at[number];
}

/* The value as 64 bits. Equal texts of one table have the same address. */
static uint64_t bits_of(const struct argument *argument)
{
    return argument->type == ARGUMENT_TEXT ? (uintptr_t)argument->text
                                           : (uint64_t)argument->integer;
}

static bool list_is(const struct argument_table *table, uint32_t number,
                    const struct argument *items, size_t count)
{
    struct argument_list list = arguments_get(table, number);

    for (size_t i = 0; i < count && i < list.count; i++) {
        if (list.at[i].key != items[i].key || list.at[i].type != items[i].type ||
            bits_of(&list.at[i]) != bits_of(&items[i]))
            return false;
    }
    return list.count == count;
}

uint32_t arguments_add(struct argument_table *table, struct argument_list list)
{
    struct argument items[ARGUMENTS_MAX];
    size_t count = 0;
    uint64_t key = 0;

    if (list.count == 0)
        return 0;
    for (; count < list.count && count < ARGUMENTS_MAX; count++) {
        struct argument item = list.at[count];
        item.key = intern(table, item.key);
        if (item.type == ARGUMENT_TEXT)
            item.text = intern(table, item.text);
        key = map_mix(map_mix(key, (uintptr_t)item.key), bits_of(&item));
        items[count] = item;
    }
    /* Lists with one hash take the keys that follow it. */
    for (const int64_t *number; (number = map_find(&table->by_hash, key)); key++) {
        if (list_is(table, (uint32_t)*number, items, count))
            return (uint32_t)*number;
    }
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(table->items, items[i]);
    ARRAY_PUSH(table->ends, table->items.count);
    *map_get_or_add(&table->by_hash, key) = (int64_t)table->ends.count;
    return (uint32_t)table->ends.count;
}

struct argument_list arguments_get(const struct argument_table *table, uint32_t number)
{
    if (number == 0)
        return (struct argument_list){0};
    size_t first = number > 1 ? table->ends.at[number - 2] : 0;
    return (struct argument_list){table->ends.at[number - 1] - first, table->items.at + first};
}

int64_t arguments_find_count(struct argument_list list, const char *key)
{
    for (size_t i = 0; i < list.count; i++) {
        if (list.at[i].type == ARGUMENT_INTEGER && strcmp(list.at[i].key, key) == 0)
            return MAX(list.at[i].integer, -1);
    }
    return -1;
}

uint32_t arguments_copy(struct argument_table *to, const struct argument_table *from,
                        uint32_t number)
{
    return arguments_add(to, arguments_get(from, number));
}

size_t arguments_size(const struct argument_table *table)
{
    return table->items.count * sizeof *table->items.at +
           table->ends.count * (sizeof *table->ends.at + sizeof(struct map_entry)) +
           table->texts.bytes;
}

void arguments_clear(struct argument_table *table)
{
    table->items.count = table->ends.count = 0;
    names_clear(&table->texts);
    map_clear(&table->by_hash);
}

void arguments_free(struct argument_table *table)
{
    free(table->items.at);
    free(table->ends.at);
    names_free(&table->texts);
    map_free(&table->by_hash);
    *table = (struct argument_table){0};
}
