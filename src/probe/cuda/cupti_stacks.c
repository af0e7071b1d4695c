#include "probe/cuda/cupti_stacks.h"

#include <stdlib.h>

#include "probe/core/capture_range.h"
#include "probe/core/writer.h"
#include "probe/stacks/call_stack.h"

enum { RING_SIZE = 1 << 18 };

/* Correlation ids are sequential. An entry has the id in its high half, and the stack in its low.
 */
static _Atomic uint64_t *ring;

bool cupti_stacks_start(void)
{
    call_stack_start();
    ring = probe_settings.parts & PROBE_STACKS ? calloc(RING_SIZE, sizeof *ring) : NULL;
    return ring != NULL;
}

bool cupti_stacks_wants(const char *name)
{
    static const char *const parts[] = {"Launch", "Memcpy",   "Memset",    "Synchronize", "Malloc",
                                        "Free",   "MemAlloc", "HostAlloc", "HostRegister"};

    for (size_t i = 0; i < LENGTH(parts); i++) {
        if (strstr(name, parts[i]))
            return true;
    }
    return false;
}

/* The driver's call within a runtime's has the same id. */
void cupti_stacks_take(uint32_t correlation)
{
    if (!ring || !capture_range_is_open())
        return;
    _Atomic uint64_t *entry = &ring[correlation % RING_SIZE];
    if (*entry >> 32 != correlation)
        atomic_store_explicit(entry,
                              (uint64_t)correlation << 32 |
                                  call_stack_take(__builtin_frame_address(0), writer_now()),
                              memory_order_release);
}

uint32_t cupti_stacks_find(uint32_t correlation)
{
    uint64_t entry = ring ? ring[correlation % RING_SIZE] : 0;
    return entry >> 32 == correlation ? (uint32_t)entry : 0;
}
