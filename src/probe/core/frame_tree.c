#include "probe/core/frame_tree.h"

#include <stdlib.h>

#include "probe/core/cache.h"
#include "probe/core/shared_memory.h"

enum { BLOCK_FRAMES = 1024 };

/* Each pointer and each frame is written once, so reading a frame needs no lock. */
static struct probe_frame *blocks[PROBE_FRAMES_MAX / BLOCK_FRAMES];
static uint32_t count;
static struct cache by_content;

static uint32_t append(struct probe_frame frame)
{
    if (count == PROBE_FRAMES_MAX)
        return 0;
    struct probe_frame **block = &blocks[count / BLOCK_FRAMES];
    if (!*block)
        *block = malloc(BLOCK_FRAMES * sizeof **block);
    if (!*block)
        return 0;
    (*block)[count % BLOCK_FRAMES] = frame;
    return ++count;
}

uint32_t frame_tree_add(struct probe_frame frame)
{
    uint64_t key = cache_key(0, (uint64_t)frame.caller << 32 | (uint32_t)frame.line);

    key = cache_key(cache_key(key, (uintptr_t)frame.name), (uintptr_t)frame.file);
    shared_memory_lock();
    uint32_t stack = (uint32_t)cache_get(&by_content, key);
    if (!stack && (stack = append(frame)))
        cache_put(&by_content, key, stack);
    shared_memory_unlock();
    return stack;
}

struct probe_frame frame_tree_get(uint32_t stack)
{
    return blocks[(stack - 1) / BLOCK_FRAMES][(stack - 1) % BLOCK_FRAMES];
}
