/* Names a call site in another process, which may have exited: "jacobi.f90:m::relax:42", or
 * without debug information "m::relax+0x5e".
 *
 * The process describes the site in one line of text:
 *
 *     FALLBACK/ADDRESS DEVICE INODE SIZE MTIME CTIME PATH
 *
 * ADDRESS is the return address, in the ELF file's own addresses. The next five are what stat()
 * said of that file, with times in nanoseconds. All are decimal. PATH is as the process sees it.
 *
 * If the file is gone, has not been read yet, or has no symbol there, the name is FALLBACK, such as
 * "a.out+0x11d0". A malformed description is cut at its first '/'. */
#pragma once

#include "stacks/symbol_file.h"

struct site_name {
    char text[512];
};

struct site_name symbolizer_name(struct symbol_files *files, int pid, const char *description);

/* Adds the site's frames to a stack, as symbol_file_add_frames() does. */
uint32_t symbolizer_add_frames(struct symbol_files *files, int pid, const char *description,
                               struct stack_table *stacks, uint32_t caller);
