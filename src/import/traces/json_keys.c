#include "import/traces/json_keys.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* The slot that holds the key, or the free one where it belongs. */
static size_t slot_of(const struct json_keys *keys, int parent, const char *name, size_t length)
{
    size_t first = length ? (uint8_t)name[0] : 0, last = length ? (uint8_t)name[length - 1] : 0;

    for (size_t at = (size_t)parent + length * 61 + first * 7 + last * 19;; at++) {
        const struct json_key *key = &keys->slots[at % LENGTH(keys->slots)];
        if (!key->name || (key->length == length && key->parent == parent &&
                           memcmp(key->name, name, length) == 0))
            return at % LENGTH(keys->slots);
    }
}

int json_keys_find(const struct json_keys *keys, int parent, const char *name, size_t length)
{
    const struct json_key *key = &keys->slots[slot_of(keys, parent, name, length)];
    return key->name ? key->number : NO_KEY;
}

void json_keys_init(struct json_keys *keys, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *path = paths[i], *slash = strchr(path, '/'), *name = slash ? slash + 1 : path;
        int parent = !slash ? IN_RECORD
                     : slash == path
                         ? IN_FILE
                         : json_keys_find(keys, IN_RECORD, path, (size_t)(slash - path));
        keys->slots[slot_of(keys, parent, name, strlen(name))] =
            (struct json_key){name, strlen(name), parent, (int)i};
    }
}
