#include "probe/core/imports.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__aarch64__)
enum { IMPORT_OF_ADDRESS = R_AARCH64_GLOB_DAT, IMPORT_OF_CALL = R_AARCH64_JUMP_SLOT };
#else
enum { IMPORT_OF_ADDRESS = R_X86_64_GLOB_DAT, IMPORT_OF_CALL = R_X86_64_JUMP_SLOT };
#endif

static void *pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(*-int-to-ptr) */
}

static uintptr_t dynamic_value(const struct object *object, int tag)
{
    const ElfW(Dyn) *entry = NULL;

    for (int i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == PT_DYNAMIC)
            entry = pointer(object_range(object, &object->segments[i]).start);
    }
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry && entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader adds the base itself, unless the dynamic section is read-only. */
static const void *dynamic_table(const struct object *object, int tag)
{
    uintptr_t address = dynamic_value(object, tag);
    return pointer(address < object->base ? object->base + address : address);
}

/* Of the pages of the RELRO segment, the loader has protected those that end within it. */
static int protection_of(const struct object *object, const void *word, const char *page_end)
{
    const ElfW(Phdr) *segment = object_segment(object, PT_LOAD, word);

    if (!segment || object_segment(object, PT_GNU_RELRO, page_end - 1))
        return PROT_READ;
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static void overwrite(const struct object *object, uintptr_t *word, uintptr_t value)
{
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)word - (uintptr_t)word % page_size;
    int usual = protection_of(object, word, page + page_size);

    if (usual & PROT_WRITE) {
        *word = value;
    } else if (mprotect(page, page_size, usual | PROT_WRITE) == 0) {
        *word = value;
        mprotect(page, page_size, usual);
    }
}

/* Until its first use, a lazy import points at a stub in its own object. */
static bool is_unbound(const struct object *object, const ElfW(Sym) * symbol, uintptr_t target)
{
    return object_segment(object, PT_LOAD, pointer(target)) &&
           (symbol->st_shndx == SHN_UNDEF || target != object->base + symbol->st_value);
}

static void redirect_table(const struct object *object, int table_tag, int size_tag, size_t first,
                           import_chooser *choose)
{
    const ElfW(Rela) *relocations = dynamic_table(object, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = dynamic_value(object, size_tag) / sizeof *relocations;

    for (size_t i = first; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        uintptr_t *slot = pointer(object->base + relocations[i].r_offset);
        if ((type != IMPORT_OF_ADDRESS && type != IMPORT_OF_CALL) || !*slot)
            continue;
        bool unbound = type == IMPORT_OF_CALL && is_unbound(object, symbol, *slot);
        void *replacement = choose(names + symbol->st_name, unbound ? NULL : pointer(*slot));
        if (replacement)
            overwrite(object, slot, (uintptr_t)replacement);
    }
}

void imports_redirect(const struct object *object, import_chooser *choose)
{
    /* Most of a large library's relocations name no symbol, and are counted and put first. */
    redirect_table(object, DT_RELA, DT_RELASZ, dynamic_value(object, DT_RELACOUNT), choose);
    redirect_table(object, DT_JMPREL, DT_PLTRELSZ, 0, choose);
}

void imports_replace_export(void *function, void *replacement)
{
    ElfW(Sym) *symbol = NULL;
    struct object object;
    Dl_info found;

    if (dladdr1(function, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
        found.dli_saddr == function && object_at_address(function, &object))
        overwrite(&object, &symbol->st_value, (uintptr_t)replacement - object.base);
}
