#include "probe/core/cache.h"

#include <stdlib.h>

enum { SLOTS_MIN = 64, SLOTS_MAX = 1 << 19 };

static void grow(struct cache *cache)
{
    uint32_t size = cache->slots ? cache->mask + 1 : 0;
    uint32_t grown_size = size && size < SLOTS_MAX ? 2 * size : SLOTS_MIN;
    struct cache grown = {calloc(grown_size, sizeof *grown.slots), grown_size - 1, 0};

    for (uint32_t at = 0; grown.slots && grown_size > size && at < size; at++) {
        if (cache->slots[at].value) {
            *cache_slot(&grown, cache->slots[at].key) = cache->slots[at];
            grown.count++;
        }
    }
    free(cache->slots);
    *cache = grown;
}

void cache_put(struct cache *cache, uint64_t key, uint64_t value)
{
    if (!cache->slots || cache->count > cache->mask / 2)
        grow(cache);
    if (!cache->slots)
        return;
    struct cache_entry *slot = cache_slot(cache, key);
    cache->count += !slot->value;
    *slot = (struct cache_entry){key, value};
}

void cache_free(struct cache *cache)
{
    free(cache->slots);
    *cache = (struct cache){0};
}
