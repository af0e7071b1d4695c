#include "probe/mpi_imports.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/mpi_objects.h"

#if defined(__aarch64__)
enum { IMPORT_OF_ADDRESS = R_AARCH64_GLOB_DAT, IMPORT_OF_CALL = R_AARCH64_JUMP_SLOT };
#else
enum { IMPORT_OF_ADDRESS = R_X86_64_GLOB_DAT, IMPORT_OF_CALL = R_X86_64_JUMP_SLOT };
#endif

struct task {
    void *scope;
    const struct mpi_diversion *diversions;
    size_t count;
    struct mpi_object object;
};

static void *pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(*-int-to-ptr) */
}

static struct mpi_span segment_of_type(const struct mpi_object *object, uint32_t type)
{
    for (int i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *header = &object->segments[i];
        if (header->p_type == type)
            return (struct mpi_span){object->base + header->p_vaddr, header->p_memsz};
    }
    return (struct mpi_span){0, 0};
}

static uintptr_t dynamic_value(const struct mpi_object *object, int tag)
{
    const ElfW(Dyn) *entry = pointer(segment_of_type(object, PT_DYNAMIC).start);

    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry && entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader adds the base itself, unless the dynamic section is read-only. */
static const void *dynamic_table(const struct mpi_object *object, int tag)
{
    uintptr_t address = dynamic_value(object, tag);
    return pointer(address < object->base ? object->base + address : address);
}

/* The loader has protected the pages that end within the RELRO segment. */
static void overwrite(const struct mpi_object *object, void **slot, void *value)
{
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)slot - (uintptr_t)slot % page_size;

    if (!mpi_span_holds(segment_of_type(object, PT_GNU_RELRO), page + page_size - 1)) {
        *slot = value;
    } else if (mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0) {
        *slot = value;
        mprotect(page, page_size, PROT_READ);
    }
}

/* Until its first use, a lazy import points back into its own object. */
static void *destination(const struct mpi_object *object, void **slot, const char *name)
{
    Dl_info importer, target;

    if (!dladdr(slot, &importer) || !dladdr(*slot, &target) ||
        importer.dli_fbase != target.dli_fbase)
        return *slot;
    void *global = mpi_find(RTLD_DEFAULT, name);
    return global ? global : mpi_find(object->handle, name);
}

static void divert_import(const struct task *task, void **slot, const char *name)
{
    for (size_t i = 0; i < task->count; i++) {
        if (strcmp(task->diversions[i].name, name) != 0)
            continue;
        void *function = mpi_find(task->scope, name);
        if (function && function == destination(&task->object, slot, name))
            overwrite(&task->object, slot, task->diversions[i].wrapper);
    }
}

static void divert_table(const struct task *task, int table_tag, int size_tag)
{
    const struct mpi_object *object = &task->object;
    const ElfW(Rela) *relocations = dynamic_table(object, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = dynamic_value(object, size_tag) / sizeof *relocations;

    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if ((type == IMPORT_OF_ADDRESS || type == IMPORT_OF_CALL) &&
            symbol->st_shndx == SHN_UNDEF && strstr(names + symbol->st_name, "MPI_"))
            divert_import(task, pointer(object->base + relocations[i].r_offset),
                          names + symbol->st_name);
    }
}

void mpi_imports_divert(void *scope, const struct mpi_diversion *diversions, size_t count)
{
    struct task task = {.scope = scope, .diversions = diversions, .count = count};

    for (int i = 0; mpi_object_open(i, &task.object); i++) {
        if (task.object.handle) {
            divert_table(&task, DT_RELA, DT_RELASZ);
            divert_table(&task, DT_JMPREL, DT_PLTRELSZ);
        }
        mpi_object_close(&task.object);
    }
}
