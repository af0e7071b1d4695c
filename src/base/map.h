/* A hash map from 64-bit keys to 64-bit values. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_entry {
        uint64_t key; /* plus one, so that 0 is a free slot */
        int64_t value;
    } * slots;
    size_t count;
    size_t capacity;
};

static inline uint64_t map_key(int32_t high, int32_t low)
{
    return (uint64_t)((uint32_t)high & INT32_MAX) << 32 | (uint32_t)low;
}

/* Folds a value into a hash. The result is below 2^63, so it and its successors are valid keys. */
static inline uint64_t map_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0xff51afd7ed558ccd);
    return (hash ^ hash >> 29) >> 1;
}

/* Returns the key's value, or NULL. No key may be UINT64_MAX. A pointer to a value is valid until
 * the map next changes. */
int64_t *map_find(const struct map *map, uint64_t key);

/* Adds the key, with the value 0, if it is not there. */
int64_t *map_get_or_add(struct map *map, uint64_t key);

void map_remove(struct map *map, uint64_t key);

/* Steps through the entries, in no order. `*cursor` starts at 0. */
bool map_next(const struct map *map, size_t *cursor, uint64_t *key, int64_t *value);

void map_clear(struct map *map);
void map_free(struct map *map);
