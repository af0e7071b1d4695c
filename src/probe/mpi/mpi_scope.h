/* Finds which loaded library defines a symbol, since a process may hold several MPIs. */
#pragma once

/* The dlsym() handle in which to find the `name` that `caller` would reach without the probe, or
 * NULL. */
void *mpi_scope_of(const char *name, const void *caller);

/* As dlsym(), but it clears dlerror() after a failure. */
void *mpi_find(void *scope, const char *name);
