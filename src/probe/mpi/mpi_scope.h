/* Finds which loaded library a name comes from, since a process may hold several MPIs. */
#pragma once

/* The dlsym() handle with the definition that `caller` would reach without the probe, or NULL. */
void *mpi_scope_of(const char *name, const void *caller);

/* As dlsym(), but it leaves no error behind. */
void *mpi_find(void *scope, const char *name);
