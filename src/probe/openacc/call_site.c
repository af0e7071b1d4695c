#include "probe/openacc/call_site.h"

#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/core/connection.h"
#include "probe/core/objects.h"
#include "probe/core/string_pool.h"

enum { FRAMES_MAX = 16, CACHE_BITS = 8, NAME_TIMEOUT_MS = 5000 };

static size_t cache_slot(const void *key)
{
    return (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
}

/* The path of the file that is mapped at `address`, to be freed; or NULL. The loader's own path
 * will not do: it may be relative to an earlier folder, or lead to a newer build. The kernel's is
 * absolute, and ends in " (deleted)" once the file has been replaced. */
static char *mapped_path(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL, *path = NULL;

    for (size_t size = 0; maps && !path && getline(&line, &size, maps) > 0;) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (start <= (uintptr_t)address && (uintptr_t)address < end && (rest = strchr(rest, '/')))
            path = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    if (maps)
        fclose(maps);
    return path;
}

/* The program's own file can be reached even after it has been deleted. */
static bool stat_mapped(const char *path, struct stat *status)
{
    char program[PATH_MAX] = "";
    bool is_program =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 && strcmp(program, path) == 0;

    return stat(is_program ? "/proc/self/exe" : path, status) == 0;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* "DEVICE INODE SIZE MTIME CTIME PATH", or "" if the mapped file is gone. */
static const char *describe_file(const void *address)
{
    struct stat status;
    char *path = mapped_path(address), *text = NULL;
    /* The second look shows that the file was not replaced before the stat(). */
    char *again = path && stat_mapped(path, &status) ? mapped_path(address) : NULL;

    if (again && strcmp(path, again) == 0 &&
        asprintf(&text, "%ju %ju %jd %" PRIu64 " %" PRIu64 " %s", (uintmax_t)status.st_dev,
                 (uintmax_t)status.st_ino, (intmax_t)status.st_size, nanoseconds(status.st_mtim),
                 nanoseconds(status.st_ctim), path) < 0)
        text = NULL;
    const char *description = string_pool_add(text ? text : "")->text;
    free(text);
    free(again);
    free(path);
    return description;
}

/* `loads` counts the objects ever loaded. When it changes, an address may be in another file. */
static const char *describe_site(const void *address, const struct object *object,
                                 unsigned long long loads)
{
    static _Thread_local struct {
        const void *segments;
        unsigned long long loads;
        const char *description;
    } file;
    const char *slash = strrchr(object->path, '/');
    uintptr_t offset = (uintptr_t)address - object->base;
    char *text;

    if (file.segments != object->segments || file.loads != loads)
        file = (__typeof__(file)){object->segments, loads, describe_file(address)};
    if (asprintf(&text, "%.400s+0x%" PRIxPTR "/%" PRIuPTR " %s",
                 slash ? slash + 1 : program_invocation_short_name, offset, offset,
                 file.description) < 0)
        return "(unknown)";
    const char *description = string_pool_add(text)->text;
    free(text);
    return description;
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
                frames[i], loads, is_the_jobs ? describe_site(frames[i], &object, loads) : NULL};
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
