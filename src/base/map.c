#include "base/map.h"

#include <string.h>

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t stored)
{
    uint64_t mixed = (stored ^ stored >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(mixed >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_entry *slot_of(const struct map *map, uint64_t stored)
{
    size_t at = home_of(map, stored);

    while (map->slots[at].key && map->slots[at].key != stored)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

int64_t *map_find(const struct map *map, uint64_t key)
{
    struct map_entry *slot = map->count ? slot_of(map, key + 1) : NULL;
    return slot && slot->key ? &slot->value : NULL;
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = MAX(2 * old.capacity, 16);
    map->slots = memory_new(map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key)
            *slot_of(map, old.slots[i].key) = old.slots[i];
    }
    free(old.slots);
}

int64_t *map_get_or_add(struct map *map, uint64_t key)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_entry *slot = slot_of(map, key + 1);
    if (!slot->key) {
        *slot = (struct map_entry){key + 1, 0};
        map->count++;
    }
    return &slot->value;
}

/* Later entries move back into the hole, so that no search has to step over it. */
void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(slot_of(map, key + 1) - map->slots);

    for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key = 0;
    map->count--;
}

bool map_next(const struct map *map, size_t *cursor, uint64_t *key, int64_t *value)
{
    while (*cursor < map->capacity) {
        const struct map_entry *slot = &map->slots[(*cursor)++];
        if (slot->key) {
            *key = slot->key - 1;
            *value = slot->value;
            return true;
        }
    }
    return false;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
