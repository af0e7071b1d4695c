#include "probe/mpi/mpi_scope.h"

#include <dlfcn.h>
#include <stddef.h>

#include "probe/core/objects.h"

void *mpi_find(void *scope, const char *name)
{
    void *found = dlsym(scope, name);

    if (!found)
        dlerror();
    return found;
}

/* An object that has the name stays open, since we will go on calling into it. */
static void *open_if_it_has(const struct object *object, const char *name)
{
    void *handle = dlopen(*object->path ? object->path : NULL, RTLD_LAZY | RTLD_NOLOAD);

    if (!handle)
        dlerror();
    if (!handle || mpi_find(handle, name))
        return handle;
    dlclose(handle);
    return NULL;
}

/* The loader's own order is the global scope, then the caller's private one: mpi4py loads its MPI
 * with RTLD_LOCAL, and a solver beside it may have serial stubs of its own. A tail call hides the
 * true caller, so in the end any object will do. */
void *mpi_scope_of(const char *name, const void *caller)
{
    struct object object;
    void *scope = NULL;

    if (mpi_find(RTLD_NEXT, name))
        return RTLD_NEXT;
    if (object_at_address(caller, &object))
        scope = open_if_it_has(&object, name);
    for (int i = 0; !scope && object_at_index(i, &object); i++)
        scope = open_if_it_has(&object, name);
    return scope;
}
