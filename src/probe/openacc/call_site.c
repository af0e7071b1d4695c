#include "probe/openacc/call_site.h"

#include <execinfo.h>
#include <stdio.h>
#include <string.h>

#include "probe/core/connection.h"
#include "probe/core/string_pool.h"
#include "probe/stacks/code_address.h"

enum { FRAMES_MAX = 16, CACHE_BITS = 8, NAME_TIMEOUT_MS = 5000 };

static size_t cache_slot(const void *key)
{
    return (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
}

static bool holds(const struct object *object, const void *address)
{
    return object_segment(object, PT_LOAD, address) != NULL;
}

const char *call_site_find(const void *runtime)
{
    static _Thread_local struct cached_frame {
        const void *address;
        unsigned long long loads;
        const char *description; /* NULL for a frame to skip */
    } cache[1 << CACHE_BITS];
    static const char in_probe = 0;
    void *frames[FRAMES_MAX];
    int count = backtrace(frames, FRAMES_MAX);
    unsigned long long loads = objects_count().ever_loaded;

    for (int i = 1; i < count; i++) {
        struct cached_frame *frame = &cache[cache_slot(frames[i])];
        if (frame->address != frames[i] || frame->loads != loads) {
            struct object object;
            bool is_the_jobs = object_at_address(frames[i], &object) && !holds(&object, runtime) &&
                               !holds(&object, &in_probe);
            *frame = (struct cached_frame){
                frames[i], loads, is_the_jobs ? code_address_describe(frames[i], &object) : NULL};
        }
        if (frame->description)
            return frame->description;
    }
    return "(unknown)";
}

const char *call_site_name(const char *description)
{
    static _Thread_local struct cached_name {
        const char *description, *name;
    } cache[1 << CACHE_BITS];
    static _Atomic bool unanswered;
    struct cached_name *cached = &cache[cache_slot(description)];
    char name[512] = "";

    if (cached->description == description)
        return cached->name;
    if (unanswered ||
        connection_ask(PROBE_NAME_SITE, description, name, sizeof name - 1, NAME_TIMEOUT_MS) <= 0) {
        unanswered = true;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(description, "/"), description);
    }
    *cached = (struct cached_name){description, string_pool_add(name)->text};
    return cached->name;
}
