/* Wraps functions whose names must not be exported.
 *
 * A program may ask whether its MPI has the large-count forms by testing a weak symbol, as mpi4py
 * does, and a preloaded definition would answer yes for any MPI. An indirect function cannot answer
 * either: the loader may call its resolver before it has relocated us. So the loader binds those
 * names as it would without us, and the imports that it bound are changed afterwards. */
#pragma once

#include <stddef.h>

struct mpi_diversion {
    const char *name;
    void *wrapper;
};

/* In each object that is loaded now, diverts the imports that lead to a definition in `scope`. */
void mpi_imports_divert(void *scope, const struct mpi_diversion *diversions, size_t count);
