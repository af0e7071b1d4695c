#include "stacks/code_map.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

enum { READ_SHARE = 100 }; /* the mappings are read for at most a hundredth of the time */

static void forget_mappings(struct code_map *map)
{
    FOR_EACH(mapping, map->list)
        free(mapping->path);
    map->list.count = 0;
    map->has_gpu_driver = false;
}

static bool is_contested(struct code_map *map, uint64_t start, int64_t inode)
{
    int64_t *known = map_get_or_add(&map->inodes, start);

    *known = *known == 0 || *known == inode ? inode : -1;
    return *known == -1;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void add_line(struct code_map *map, char *line)
{
    struct code_mapping mapping = {.start = strtoull(line, &line, 16)};

    mapping.end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
        return;
    mapping.offset = strtoull(line + strlen(" r-xp"), &line, 16);
    line += strspn(line, " ");
    int64_t inode = (int64_t)(strtoull(line + strcspn(line, " "), &line, 10) & INT64_MAX);
    mapping.is_contested = inode && is_contested(map, mapping.start, inode);
    mapping.path = memory_checked(strdup(line + strcspn(line, "/[")));
    mapping.is_c_library = library_is_c(mapping.path);
    mapping.is_gpu_driver = library_is_gpu_driver(mapping.path);
    map->has_gpu_driver |= mapping.is_gpu_driver;
    ARRAY_PUSH(map->list, mapping);
}

bool code_map_refresh(struct code_map *map)
{
    int64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct buffer text = {0};

    if (clock_now() < map->read_at + READ_SHARE * map->read_cost)
        return false;
    int fd = file_open("/proc/%d/maps", map->pid);
    forget_mappings(map);
    if (fd >= 0 && file_reread_all(fd, &text)) {
        for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\n"));)
            add_line(map, line);
    }
    if (fd >= 0)
        close(fd);
    buffer_free(&text);
    map->read_at = clock_now();
    map->read_cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    return true;
}

static int compare_with_mapping(const void *key, const void *item)
{
    const struct code_mapping *mapping = item;
    uint64_t address = *(const uint64_t *)key;

    return (address >= mapping->end) - (address < mapping->start);
}

struct code_mapping *code_map_find(const struct code_map *map, uint64_t address)
{
    return map->list.count ? bsearch(&address, map->list.at, map->list.count, sizeof *map->list.at,
                                     compare_with_mapping)
                           : NULL;
}

/* Before Linux 4.3, only root may read these links. */
bool code_map_still_has(const struct code_map *map, const struct code_mapping *mapping)
{
    char link[96], path[PATH_MAX] = "";

    if (*mapping->path != '/' || mapping->is_c_library)
        return true;
    TEXT_FORMAT(link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, map->pid, mapping->start,
                mapping->end);
    return readlink(link, path, sizeof path - 1) > 0 ? text_equal(path, mapping->path)
                                                     : errno != ENOENT;
}

/* The program's own file can be reached even after it has been deleted. */
static bool stat_mapped(const struct code_map *map, const char *path, struct stat *status)
{
    char link[32], program[PATH_MAX] = "", in_namespace[PATH_MAX + 32];

    TEXT_FORMAT(link, "/proc/%d/exe", map->pid);
    snprintf(in_namespace, sizeof in_namespace, "/proc/%d/root%s", map->pid, path);
    bool is_program = readlink(link, program, sizeof program - 1) > 0 && text_equal(program, path);
    return stat(is_program ? link : in_namespace, status) == 0;
}

struct symbol_file *code_map_file(const struct code_map *map, struct code_mapping *mapping,
                                  struct symbol_files *files)
{
    struct stat status;

    /* The kernel adds " (deleted)" to the path of a file that has been replaced. */
    if (mapping->file || *mapping->path != '/' || !stat_mapped(map, mapping->path, &status) ||
        !code_map_still_has(map, mapping))
        return mapping->file;
    mapping->file = symbol_files_get(files, map->pid, file_identity_of(&status), mapping->path);
    if (mapping->file)
        mapping->bias =
            mapping->start - elf_symbols_address_of(&mapping->file->symbols, mapping->offset);
    return mapping->file;
}

void code_map_free(struct code_map *map)
{
    forget_mappings(map);
    free(map->list.at);
    map_free(&map->inodes);
}
