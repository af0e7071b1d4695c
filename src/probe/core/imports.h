/* Redirects calls between loaded objects by patching their import tables (GOT entries). The probe
 * does not interpose by defining the functions itself, since a program that tests for a library,
 * through a weak symbol or dlsym(), would then wrongly find it. */
#pragma once

#include "probe/core/objects.h"

/* Returns what an import should lead to instead, or NULL to leave it. `target` is where it leads
 * now, or NULL if the loader will bind it at its first use. */
typedef void *import_chooser(const char *name, void *target);

/* Calls `choose` for each function that an object imports, except undefined weak ones. */
void imports_redirect(const struct object *object, import_chooser *choose);

/* Changes a library's own symbol table, so that from now on dlsym() and the loader find
 * `replacement` in place of this function. Imports that are bound already are not changed. */
void imports_replace_export(void *function, void *replacement);
