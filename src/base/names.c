#include "base/names.h"

#include <string.h>

#include "base/text.h"

/* Texts with one hash take the keys that follow it. Leaves `key` at the text's, or the free one. */
static uint32_t look_up(const struct names *names, const char *text, uint64_t *key)
{
    *key = text_hash(0, text) >> 1;
    for (const int64_t *number; (number = map_find(&names->by_hash, *key)); ++*key) {
        if (strcmp(names->list.at[*number], text) == 0)
            return (uint32_t)*number;
    }
    return NAME_ABSENT;
}

uint32_t names_find(const struct names *names, const char *text)
{
    uint64_t key;
    return look_up(names, text, &key);
}

uint32_t names_add(struct names *names, const char *text)
{
    uint64_t key;
    uint32_t number = look_up(names, text, &key);

    if (number != NAME_ABSENT)
        return number;
    *map_get_or_add(&names->by_hash, key) = (int64_t)names->list.count;
    ARRAY_PUSH(names->list, memory_checked(strdup(text)));
    names->bytes += strlen(text) + 1;
    return (uint32_t)names->list.count - 1;
}

uint32_t names_add_cut(struct names *names, const char *text, size_t most)
{
    if (strnlen(text, most + 1) <= most)
        return names_add(names, text);
    char *cut = memory_checked(strndup(text, most));
    uint32_t number = names_add(names, cut);
    free(cut);
    return number;
}

void names_clear(struct names *names)
{
    FOR_EACH(text, names->list)
        free(*text);
    names->list.count = names->bytes = 0;
    map_clear(&names->by_hash);
}

void names_free(struct names *names)
{
    names_clear(names);
    free((void *)names->list.at);
    map_free(&names->by_hash);
    *names = (struct names){0};
}
