#include "stacks/elf_symbols.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>

static void add_table(struct elf_symbols *symbols, Elf *elf, Elf_Scn *section, size_t strings)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;

    for (int i = 0; i < INT_MAX && gelf_getsym(data, i, &symbol); i++) {
        bool is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0;
        const char *name = is_function ? elf_strptr(elf, strings, symbol.st_name) : NULL;
        if (!name)
            continue;
        ARRAY_PUSH(symbols->functions,
                   (struct elf_function){symbol.st_value, symbol.st_size, symbols->names.size});
        buffer_add(&symbols->names, name, strnlen(name, ELF_NAME_MAX));
        buffer_add_char(&symbols->names, '\0');
    }
}

/* Aliases go in reverse of the file's order, since a search walks backwards through them. */
static int compare_functions(const void *a, const void *b)
{
    const struct elf_function *x = a, *y = b;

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
    elf_end(elf);
    if (symbols->functions.count > 0)
        qsort(symbols->functions.at, symbols->functions.count, sizeof *symbols->functions.at,
              compare_functions);
}

const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address, uint64_t *offset)
{
    const struct elf_function *functions = symbols->functions.at;
    size_t after = 0; /* the first function that starts past the address */

    for (size_t end = symbols->functions.count; after < end;) {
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

void elf_symbols_free(struct elf_symbols *symbols)
{
    free(symbols->functions.at);
    buffer_free(&symbols->names);
    *symbols = (struct elf_symbols){0};
}
