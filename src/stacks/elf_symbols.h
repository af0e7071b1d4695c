/* The functions and variables in an ELF file's symbol tables, read with libelf. Only that file is
 * read: no separate debug file is looked for, on disk or on the network. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/memory.h"

enum { ELF_NAME_MAX = 488 }; /* bytes; a longer name is cut */

struct elf_symbol {
    uint64_t start, size; /* in the file's own addresses, before relocation */
    size_t name;          /* an offset into the table's `names` */
};

/* A part of the file that is loaded. */
struct elf_segment {
    uint64_t offset, size, address;
};

/* A zeroed table is empty. */
struct elf_symbols {
    ARRAY(struct elf_symbol) list; /* by start */
    struct buffer names;
    ARRAY(struct elf_segment) code;
};

/* Fills an empty table. A file that is stripped, damaged or not ELF gives few symbols or none.
 * `fd` is not needed afterwards. */
void elf_symbols_read(struct elf_symbols *symbols, int fd);

/* The name of the function that holds `address`, or NULL. Sets `offset` to the address's distance
 * from the function's start. Of several names for one function, the file's first is given. */
const char *elf_symbols_find(const struct elf_symbols *symbols, uint64_t address, uint64_t *offset);

/* The address of the symbol with this name, or 0. It searches them all. */
uint64_t elf_symbols_named(const struct elf_symbols *symbols, const char *name);

/* The address of a mapping of the file's code that begins at this offset. */
uint64_t elf_symbols_address_of(const struct elf_symbols *symbols, uint64_t offset);

/* Leaves the table empty. */
void elf_symbols_free(struct elf_symbols *symbols);
