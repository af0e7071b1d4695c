#include "stacks/symbol_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"
#include "stacks/demangle.h"

#define TIMEOUT (2 * SECOND)
#define SHORT_TIMEOUT (20 * MILLISECOND)

enum { FILES_MAX = 4096, PLACES_BYTES_MAX = 8 << 20 };

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

struct file_identity file_identity_of(const struct stat *status)
{
    return (struct file_identity){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                                  nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)};
}

/* The change time catches a copy that kept the old modification time. Deleting a file moves it too,
 * but a running program's deleted file is still the right one. */
static bool is_same_file(const struct file_identity *identity, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_dev == identity->device &&
           status->st_ino == identity->inode && (uint64_t)status->st_size == identity->size &&
           nanoseconds(status->st_mtim) == identity->modified &&
           (nanoseconds(status->st_ctim) == identity->changed || status->st_nlink == 0);
}

static void forget_contents(struct symbol_file *file)
{
    elf_symbols_free(&file->symbols);
    debug_info_free(file->debug);
    call_frames_free(file->frames);
    file->debug = NULL;
    file->frames = NULL;
}

static bool read_if_same(struct symbol_file *file, const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || !is_same_file(&file->identity, &status))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    elf_symbols_read(&file->symbols, fd);
    file->debug = library_is_runtime(file->path) ? NULL : debug_info_read(fd);
    file->frames = file->unwinds ? call_frames_read(fd) : NULL;
    bool unchanged = fstat(fd, &status) == 0 && is_same_file(&file->identity, &status);
    close(fd);
    if (!unchanged)
        forget_contents(file);
    return unchanged;
}

static void *find_and_read(void *opaque)
{
    struct symbol_file *file = opaque;
    char in_namespace[PATH_MAX + 32], executable[32];

    TEXT_FORMAT(executable, "/proc/%d/exe", file->pid);
    /* Not TEXT_FORMAT: a path need not be UTF-8. */
    snprintf(in_namespace, sizeof in_namespace, "/proc/%d/root%s", file->pid, file->path);
    file->found = read_if_same(file, file->path) || read_if_same(file, in_namespace) ||
                  read_if_same(file, executable);
    return NULL;
}

/* NULL if there are too many files. */
static struct symbol_file *file_for(struct symbol_files *files, struct file_identity identity,
                                    const char *path)
{
    uint64_t key = map_mix(map_mix(text_hash(0, path), identity.device), identity.inode);

    key = map_mix(map_mix(map_mix(key, identity.size), identity.modified), identity.changed);
    const int64_t *number = map_find(&files->by_hash, key);
    if (number)
        return files->list.at[*number];
    if (files->list.count == FILES_MAX || strlen(path) >= PATH_MAX)
        return NULL;

    struct symbol_file *file = memory_new(sizeof *file);
    file->identity = identity;
    file->unwinds = files->unwinds;
    file->pid = -1;
    memcpy(file->path, path, strlen(path) + 1);
    *map_get_or_add(&files->by_hash, key) = (int64_t)files->list.count;
    ARRAY_PUSH(files->list, file);
    return file;
}

/* Returns whether the file's reader has ended. */
static bool join_reader(struct symbol_file *file, int64_t timeout)
{
    int64_t until = clock_read(CLOCK_REALTIME) + timeout;
    struct timespec deadline = {until / SECOND, until % SECOND};

    if (file->reading && pthread_timedjoin_np(file->reader, NULL, &deadline) == 0)
        file->reading = false;
    return !file->reading;
}

static void forget_places(struct symbol_file *file)
{
    stacks_free(&file->places);
    map_free(&file->by_address);
}

/* A file that was not found through one process may still be found through the next. */
struct symbol_file *symbol_files_get(struct symbol_files *files, int pid,
                                     struct file_identity identity, const char *path)
{
    struct symbol_file *file = file_for(files, identity, path);

    if (!file || !join_reader(file, 0))
        return NULL;
    if (file->found || file->pid == pid)
        return file;
    forget_places(file);
    file->pid = pid;
    file->reading = pthread_create(&file->reader, NULL, find_and_read, file) == 0;
    if (join_reader(file, files->timed_out ? SHORT_TIMEOUT : TIMEOUT))
        return file;
    files->timed_out = true;
    return NULL;
}

void symbol_files_free(struct symbol_files *files)
{
    FOR_EACH(file, files->list) {
        if (!join_reader(*file, 0)) {
            pthread_detach((*file)->reader); /* It still needs its memory. */
            continue;
        }
        forget_contents(*file);
        forget_places(*file);
        free(*file);
    }
    free((void *)files->list.at);
    map_free(&files->by_hash);
}

static uint32_t add_source_frame(struct stack_table *stacks, uint32_t caller,
                                 const struct source_line *place)
{
    struct buffer function = {0}, path = {0};

    if (!place->symbol || !demangle_add(&function, place->symbol)) {
        function.size = 0;
        if (!demangle_add(&function, place->function) && place->module) {
            function.size = 0;
            buffer_printf(&function, "%s::%s", place->module, place->function);
        }
    }
    if (*place->file != '/' && place->folder)
        buffer_printf(&path, "%s/", place->folder);
    buffer_add_text(&path, place->file);
    uint32_t stack =
        stacks_add(stacks, (struct stack_frame){caller, place->line, buffer_text(&function),
                                                buffer_text(&path)});
    buffer_free(&function);
    buffer_free(&path);
    return stack;
}

static uint32_t add_symbol_frame(struct symbol_file *file, uint64_t address)
{
    const char *symbol = elf_symbols_find(&file->symbols, address, &(uint64_t){0});
    struct buffer function = {0};

    if (symbol)
        demangle_add(&function, symbol);
    else
        buffer_printf(&function, "%s+0x%" PRIx64, text_basename(file->path), address + 1);
    uint32_t stack =
        stacks_add(&file->places, (struct stack_frame){0, -1, buffer_text(&function), file->path});
    buffer_free(&function);
    return stack;
}

uint32_t symbol_file_find(struct symbol_file *file, uint64_t address)
{
    const int64_t *known = map_find(&file->by_address, address & INT64_MAX);
    struct source_line lines[INLINE_DEPTH_MAX];
    uint32_t stack = 0;

    if (known)
        return (uint32_t)*known;
    if (stacks_size(&file->places) + file->by_address.count * sizeof(struct map_entry) >
        PLACES_BYTES_MAX)
        forget_places(file);
    for (size_t i = 0, count = debug_info_find(file->debug, address, lines); i < count; i++)
        stack = add_source_frame(&file->places, stack, &lines[i]);
    stack = stack ? stack : add_symbol_frame(file, address);
    *map_get_or_add(&file->by_address, address & INT64_MAX) = stack;
    return stack;
}

uint32_t symbol_file_add_frames(struct symbol_file *file, uint64_t address,
                                struct stack_table *stacks, uint32_t caller)
{
    uint32_t place = symbol_file_find(file, address);
    return stacks_append(stacks, caller, &file->places, place);
}
