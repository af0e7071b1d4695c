/* The programs and libraries that a job has mapped: their symbols, lines and unwinding tables. A
 * file is used only if stat() still agrees with what the job saw, so a rebuilt one never gives a
 * wrong name. Once it is read, it may be deleted. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

#include "model/stacks.h"
#include "stacks/call_frames.h"
#include "stacks/debug_info.h"
#include "stacks/elf_symbols.h"

/* What stat() says of a file, with times in nanoseconds. */
struct file_identity {
    uint64_t device, inode, size, modified, changed;
};

struct file_identity file_identity_of(const struct stat *status);

struct symbol_file {
    struct file_identity identity;
    char path[PATH_MAX];
    bool unwinds; /* as in struct symbol_files */
    bool reading; /* `reader` has not been joined, and owns the members up to `places` */
    pthread_t reader;
    int pid; /* through which the file was last looked for, or -1 */
    bool found;
    struct elf_symbols symbols;
    struct debug_info *debug;   /* NULL for a runtime library, or without debug information */
    struct call_frames *frames; /* or NULL */

    struct stack_table places; /* the frames that addresses have given... */
    struct map by_address;     /* ...by those addresses */
};

/* A zeroed set is empty. It belongs to one thread. */
struct symbol_files {
    ARRAY(struct symbol_file *) list;
    struct map by_hash;
    bool unwinds;   /* their `frames` are wanted */
    bool timed_out; /* some file was too slow to read */
};

/* Looks for the file at `path`, at that path in the process's mount namespace, and as the process's
 * executable. One that is gone has no symbols. NULL if there are too many files, or if this one has
 * not been read yet: it is read on another thread, in case its file system hangs. This waits up to
 * 2 s for that, and only 20 ms once any file has taken longer. */
struct symbol_file *symbol_files_get(struct symbol_files *files, int pid,
                                     struct file_identity identity, const char *path);

void symbol_files_free(struct symbol_files *files);

/* The frames at an address of the file, as a stack of `places`: its function's, and those inlined
 * there. Without debug information there is one, which has no line, and whose file is the ELF file.
 * The stack is valid until the next call. */
uint32_t symbol_file_find(struct symbol_file *file, uint64_t address);

/* Adds those frames to a stack of another table, and returns the new stack. */
uint32_t symbol_file_add_frames(struct symbol_file *file, uint64_t address,
                                struct stack_table *stacks, uint32_t caller);
