/* The ELF objects that are loaded in this process: the program and its libraries. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct object {
    const char *path; /* empty for the program */
    uintptr_t base;
    const ElfW(Phdr) * segments;
    int segment_count;
};

/* Finds an object by its index in the loader's list, where new ones come last, or by an address in
 * it. False if there is none. */
bool object_at_index(int index, struct object *object);
bool object_at_address(const void *address, struct object *object);

struct object_counts {
    int present;
    unsigned long long ever_loaded;
};

struct object_counts objects_count(void);

unsigned long long objects_ever_unloaded(void);

struct address_range {
    uintptr_t start, size;
};

static inline bool address_range_holds(struct address_range range, const void *address)
{
    return (uintptr_t)address - range.start < range.size;
}

static inline struct address_range object_range(const struct object *object,
                                                const ElfW(Phdr) * segment)
{
    return (struct address_range){object->base + segment->p_vaddr, segment->p_memsz};
}

/* The object's segment of this type that holds the address; or NULL. */
const ElfW(Phdr) * object_segment(const struct object *object, uint32_t type, const void *address);

/* The loaded segment that holds this address. For code made at run time, the address alone. */
struct address_range objects_segment_at(const void *address);
