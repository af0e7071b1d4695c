#include "probe/stacks/code_address.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/core/cache.h"
#include "probe/core/shared_memory.h"
#include "probe/core/string_pool.h"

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

/* Reading the maps takes milliseconds, so it is done once for each object. After an unload, another
 * may be in its place. */
static const char *find_file(const void *address, const struct object *object)
{
    static struct cache files;

    shared_memory_lock();
    uint64_t key = cache_key(cache_key(0, (uintptr_t)object->segments), objects_ever_unloaded());
    const char *file = (const char *)(uintptr_t)cache_get(&files, key); /* NOLINT(*-int-to-ptr) */
    if (!file)
        cache_put(&files, key, (uintptr_t)(file = describe_file(address)));
    shared_memory_unlock();
    return file;
}

const char *code_address_describe(const void *address, const struct object *object)
{
    const char *slash = strrchr(object->path, '/');
    uintptr_t offset = (uintptr_t)address - object->base;
    char *text;

    if (asprintf(&text, "%.400s+0x%" PRIxPTR "/%" PRIuPTR " %s",
                 slash ? slash + 1 : program_invocation_short_name, offset, offset,
                 find_file(address, object)) < 0)
        return "(unknown)";
    const char *description = string_pool_add(text)->text;
    free(text);
    return description;
}
