/* Which file each address of a running process's code is from, by /proc/PID/maps. */
#pragma once

#include "stacks/symbol_file.h"

struct code_mapping {
    uint64_t start, end;
    uint64_t offset;          /* in the file */
    char *path;               /* "[vdso]"; or "" for code that was made at run time */
    bool is_c_library;        /* it only passes calls on to the kernel, for whoever made them */
    bool is_gpu_driver;       /* or an OpenCL runtime */
    bool is_contested;        /* more than one file has been seen at this address */
    struct symbol_file *file; /* NULL until code_map_file() has found it... */
    uint64_t bias;            /* ...and then what was added to the file's own addresses */
};

/* Zero it, and set `pid`. */
struct code_map {
    int pid;
    ARRAY(struct code_mapping) list; /* by address */
    struct map inodes; /* of the file first seen at each start; -1 if another has been since */
    int64_t read_at;
    int64_t read_cost; /* in which the process could not change its own mappings */
    bool has_gpu_driver;
};

/* Reads the mappings again, unless that has had its share of the time. Returns whether it did. */
bool code_map_refresh(struct code_map *map);

/* NULL if the address was not code when the mappings were read. */
struct code_mapping *code_map_find(const struct code_map *map, uint64_t address);

/* Whether the same file is still there. Another library often takes an unloaded one's place. */
bool code_map_still_has(const struct code_map *map, const struct code_mapping *mapping);

/* Returns the mapping's `file`, or NULL. */
struct symbol_file *code_map_file(const struct code_map *map, struct code_mapping *mapping,
                                  struct symbol_files *files);

void code_map_free(struct code_map *map);
