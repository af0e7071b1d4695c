#include "probe/openacc/caller.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/core/string_pool.h"

enum { FRAMES_MAX = 16, REMEMBERED = 256 };

static bool lies_within(size_t size, uint64_t offset, uint64_t length)
{
    return offset <= size && length <= size - offset;
}

static bool search_table(const char *file, const ElfW(Shdr) * table, const ElfW(Shdr) * texts,
                         uintptr_t offset, char *name, size_t room)
{
    const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);

    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
            offset - symbol->st_value - 1 >= symbol->st_size || symbol->st_name >= texts->sh_size)
            continue;
        const char *text = file + texts->sh_offset + symbol->st_name;
        size_t length = strnlen(text, texts->sh_size - symbol->st_name);
        snprintf(name, room, "%.*s+0x%lx", (int)(length < room - 24 ? length : room - 24), text,
                 (unsigned long)(offset - symbol->st_value));
        return true;
    }
    return false;
}

static void search_file(const char *file, size_t size, uintptr_t offset, char *name, size_t room)
{
    const ElfW(Ehdr) *header = (const void *)file;

    if (size < sizeof *header ||
        !lies_within(size, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))))
        return;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const ElfW(Shdr) *texts = &sections[table->sh_link < header->e_shnum ? table->sh_link : 0];
        if ((table->sh_type == SHT_SYMTAB || table->sh_type == SHT_DYNSYM) &&
            lies_within(size, table->sh_offset, table->sh_size) &&
            lies_within(size, texts->sh_offset, texts->sh_size) &&
            search_table(file, table, texts, offset, name, room))
            return;
    }
}

/* dladdr() knows only exported names, and a program exports none. So this reads the file's own
 * table. */
static const char *name_address(const void *address, const struct link_map *object)
{
    const char *path = *object->l_name ? object->l_name : "/proc/self/exe",
               *slash = strrchr(object->l_name, '/');
    uintptr_t offset = (uintptr_t)address - object->l_addr;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char name[512];

    snprintf(name, sizeof name, "%.400s+0x%lx", slash ? slash + 1 : program_invocation_short_name,
             (unsigned long)offset);
    void *file = fd >= 0 && fstat(fd, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    if (file != MAP_FAILED) {
        search_file(file, (size_t)status.st_size, offset, name, sizeof name);
        munmap(file, (size_t)status.st_size);
    }
    if (fd >= 0)
        close(fd);
    return string_pool_add(name)->text;
}

static const struct link_map *object_at(const void *address)
{
    struct link_map *object = NULL;
    Dl_info unused;

    return dladdr1(address, &unused, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

const char *caller_name(const void *runtime)
{
    /* A frame with no name is one to look past. */
    static _Thread_local struct {
        const void *address;
        const char *name;
    } remembered[REMEMBERED];
    static const char ours = 0;
    void *frames[FRAMES_MAX];
    int count = backtrace(frames, FRAMES_MAX);

    for (int i = 1; i < count; i++) {
        size_t slot = (uintptr_t)frames[i] * UINT64_C(0x9e3779b97f4a7c15) >> 56;
        if (remembered[slot].address != frames[i]) {
            const struct link_map *object = object_at(frames[i]);
            bool is_the_jobs = object && object != object_at(runtime) && object != object_at(&ours);
            remembered[slot].address = frames[i];
            remembered[slot].name = is_the_jobs ? name_address(frames[i], object) : NULL;
        }
        if (remembered[slot].name)
            return remembered[slot].name;
    }
    return "(unknown)";
}
