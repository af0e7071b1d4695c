/* A hash map for the probe. Unlike base/map.h it cannot end the process: when it is full or there
 * is no memory, it forgets. A zeroed cache is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct cache {
    struct cache_entry {
        uint64_t key;
        uint64_t value; /* 0 in a free slot */
    } * slots;
    uint32_t mask; /* the number of slots, less one */
    uint32_t count;
};

/* Folds a value into a key. Keys are made only with this, so their high bits are well mixed. */
static inline uint64_t cache_key(uint64_t key, uint64_t value)
{
    return ((key << 23 | key >> 41) ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

/* The slot that has the key, or else the one that it would go in. There must be slots. */
static inline struct cache_entry *cache_slot(const struct cache *cache, uint64_t key)
{
    uint32_t at = (uint32_t)(key >> 40) & cache->mask;

    while (cache->slots[at].key != key && cache->slots[at].value)
        at = (at + 1) & cache->mask;
    return &cache->slots[at];
}

/* The key's value, or 0. */
static inline uint64_t cache_get(const struct cache *cache, uint64_t key)
{
    return cache->slots ? cache_slot(cache, key)->value : 0;
}

/* `value` is not 0. It may change errno. */
void cache_put(struct cache *cache, uint64_t key, uint64_t value);

/* Leaves it empty. */
void cache_free(struct cache *cache);
