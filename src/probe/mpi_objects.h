/* The program and the libraries that are loaded, and which of them a name comes from. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct mpi_object {
    void *handle; /* from dlopen(); NULL if the object has just gone */
    uintptr_t base;
    const ElfW(Phdr) * segments;
    int segment_count;
};

/* False past the last. Once open, an object is fully relocated, and stays until it is closed. */
bool mpi_object_open(int index, struct mpi_object *object);
void mpi_object_close(struct mpi_object *object);

struct mpi_span {
    uintptr_t start, size;
};

static inline bool mpi_span_holds(struct mpi_span span, const void *address)
{
    return (uintptr_t)address - span.start < span.size;
}

/* The loaded segment that holds this address. For code made at run time, the address alone. */
struct mpi_span mpi_segment_at(const void *address);

/* Where dlsym() finds the definition that this caller would have reached without us; or NULL. */
void *mpi_scope_of(const char *name, const void *caller);

/* As dlsym(), but it leaves no error behind, and never finds a wrapper of ours. */
void *mpi_find(void *scope, const char *name);
