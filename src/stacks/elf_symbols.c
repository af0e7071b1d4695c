#include "stacks/elf_symbols.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>

static void add_table(struct elf_symbols *symbols, Elf *elf, Elf_Scn *section, size_t strings)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;

    for (int i = 0; i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        bool is_wanted = (type == STT_FUNC || type == STT_OBJECT) && symbol.st_size > 0 &&
                         symbol.st_shndx != SHN_UNDEF;
        const char *name = is_wanted ? elf_strptr(elf, strings, symbol.st_name) : NULL;
        if (!name)
            continue;
        ARRAY_PUSH(symbols->list,
                   (struct elf_symbol){symbol.st_value, symbol.st_size, symbols->names.size});
        buffer_add(&symbols->names, name, strnlen(name, ELF_NAME_MAX));
        buffer_add_char(&symbols->names, '\0');
    }
}

/* Aliases go in reverse of the file's order, since a search walks backwards through them. */
static int compare_symbols(const void *a, const void *b)
{
    const struct elf_symbol *x = a, *y = b;

    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    return (x->name < y->name) - (x->name > y->name);
}

void elf_symbols_read(struct elf_symbols *symbols, int fd)
{
    elf_version(EV_CURRENT);
    /* Not ELF_C_READ_MMAP: a file that is truncated meanwhile would raise SIGBUS. */
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            add_table(symbols, elf, section, header.sh_link);
    }
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            ARRAY_PUSH(symbols->code,
                       (struct elf_segment){segment.p_offset, segment.p_filesz, segment.p_vaddr});
    }
    elf_end(elf);
    if (symbols->list.count > 0)
        qsort(symbols->list.at, symbols->list.count, sizeof *symbols->list.at, compare_symbols);
}

const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address, uint64_t *offset)
{
    const struct elf_symbol *functions = symbols->list.at;
    size_t after = 0; /* the first function that starts past the address */

    for (size_t end = symbols->list.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (functions[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    for (size_t i = after; i-- > 0 && functions[i].start == functions[after - 1].start;) {
        *offset = address - functions[i].start;
        if (*offset < functions[i].size)
            return symbols->names.data + functions[i].name;
    }
    return NULL;
}

uint64_t elf_symbols_named(const struct elf_symbols *symbols, const char *name)
{
    FOR_EACH(symbol, symbols->list) {
        if (strcmp(symbols->names.data + symbol->name, name) == 0)
            return symbol->start;
    }
    return 0;
}

/* A mapping begins at a page, which may be a little before its segment. */
uint64_t elf_symbols_address_of(const struct elf_symbols *symbols, uint64_t offset)
{
    FOR_EACH(segment, symbols->code) {
        if (offset < segment->offset + segment->size)
            return offset - segment->offset + segment->address;
    }
    return offset;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    free(symbols->code.at);
    free(symbols->list.at);
    buffer_free(&symbols->names);
    *symbols = (struct elf_symbols){0};
}
