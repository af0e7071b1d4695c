#include "probe/mpi_objects.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

struct nth_object {
    int skip;
    struct mpi_object *object;
    char path[PATH_MAX];
};

/* Only copies, since the loader's lock is held here. */
static int copy_nth(struct dl_phdr_info *info, size_t size, void *opaque)
{
    struct nth_object *nth = opaque;

    (void)size;
    if (nth->skip-- > 0)
        return 0;
    *nth->object = (struct mpi_object){NULL, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    snprintf(nth->path, sizeof nth->path, "%s", info->dlpi_name);
    return 1;
}

static void *open_loaded(const char *path)
{
    void *handle = dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);

    if (!handle)
        dlerror();
    return handle;
}

bool mpi_object_open(int index, struct mpi_object *object)
{
    struct nth_object nth = {.skip = index, .object = object};

    if (!dl_iterate_phdr(copy_nth, &nth))
        return false;
    object->handle = open_loaded(nth.path);
    return true;
}

void mpi_object_close(struct mpi_object *object)
{
    if (object->handle)
        dlclose(object->handle);
}

static int widen_to_segment(struct dl_phdr_info *info, size_t size, void *opaque)
{
    struct mpi_span *span = opaque;

    (void)size;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        struct mpi_span segment = {info->dlpi_addr + header->p_vaddr, header->p_memsz};
        if (header->p_type == PT_LOAD && span->start - segment.start < segment.size) {
            *span = segment;
            return 1;
        }
    }
    return 0;
}

struct mpi_span mpi_segment_at(const void *address)
{
    struct mpi_span span = {(uintptr_t)address, 1};

    dl_iterate_phdr(widen_to_segment, &span);
    return span;
}

void *mpi_find(void *scope, const char *name)
{
    void *found = dlsym(scope, name);

    if (!found)
        dlerror();
    return mpi_span_holds(mpi_segment_at((void *)mpi_find), found) ? NULL : found;
}

/* An object that has the name stays open, since we will go on calling into it. */
static void *keep_if_it_has(void *handle, const char *name)
{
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
    struct mpi_object object;
    struct link_map *own;
    void *scope = NULL;

    if (mpi_find(RTLD_NEXT, name))
        return RTLD_NEXT;
    if (dladdr1(caller, &(Dl_info){0}, (void **)&own, RTLD_DL_LINKMAP))
        scope = keep_if_it_has(open_loaded(own->l_name), name);
    for (int i = 0; !scope && mpi_object_open(i, &object); i++)
        scope = keep_if_it_has(object.handle, name);
    return scope;
}
