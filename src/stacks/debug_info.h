/* Source lines from an ELF file's own DWARF, read with libdw. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INLINE_DEPTH_MAX = 32 };

/* The texts last as long as the debug_info. */
struct source_line {
    const char *folder; /* in which the file was compiled, or NULL */
    const char *file;
    int line;
    const char *module;   /* the Fortran module that directly holds the function, or NULL */
    const char *function; /* as the source names it */
    const char *symbol;   /* its mangled name, or NULL */
};

struct debug_info;

/* Reads the debug sections into memory, so `fd` is not needed afterwards. NULL if there are none,
 * or they take over 256 MiB. */
struct debug_info *debug_info_read(int fd);

/* Lists the function that holds this address of the file, and then those inlined into it there,
 * each with the line that it had reached. Returns how many; 0 if `info` is NULL, or has no line or
 * no function for the address. */
size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct source_line found[INLINE_DEPTH_MAX]);

/* `info` may be NULL. */
void debug_info_free(struct debug_info *info);
