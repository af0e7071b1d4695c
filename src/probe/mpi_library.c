#include "probe/mpi_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

enum { THREAD_MULTIPLE = 3, VERSION_TEXT_MAX = 8192 };

struct mpi_library mpi;

static uintptr_t code_start, code_end;

struct nth_object {
    int skip;
    char path[PATH_MAX];
};

/* Only copies, since the loader's lock is held here. */
static int copy_nth(struct dl_phdr_info *object, size_t size, void *opaque)
{
    struct nth_object *nth = opaque;

    (void)size;
    return nth->skip-- == 0 && snprintf(nth->path, sizeof nth->path, "%s", object->dlpi_name) >= 0;
}

static bool is_ours(const void *address)
{
    Dl_info ours, theirs;
    return dladdr(&mpi, &ours) && dladdr(address, &theirs) && ours.dli_fbase == theirs.dli_fbase;
}

void *mpi_find(const char *name)
{
    void *found = dlsym(RTLD_NEXT, name);
    struct nth_object nth;

    /* mpi4py loads its MPI with RTLD_LOCAL. */
    for (int i = 1; !found && (nth.skip = i) && dl_iterate_phdr(copy_nth, &nth); i++) {
        void *object = strstr(nth.path, "mpi") ? dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        found = object ? dlsym(object, name) : NULL;
        found = found && !is_ours(found) ? found : NULL;
        if (object && !found)
            dlclose(object);
    }
    dlerror();
    return found;
}

/* A program may have its own copy of the variable, which is then the one that counts. */
static word find_variable(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    return (word)(found ? found : mpi_find(name));
}

static int find_code(struct dl_phdr_info *object, size_t size, void *inside)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            (uintptr_t)inside - start < object->dlpi_phdr[i].p_memsz) {
            code_start = start;
            code_end = start + object->dlpi_phdr[i].p_memsz;
            return 1;
        }
    }
    return 0;
}

bool mpi_is_internal(const void *address)
{
    return (uintptr_t)address >= code_start && (uintptr_t)address < code_end;
}

/* A layer that translates handles, as the standard ABI's does, reports the library beneath it. */
static bool is_translated(const void *function)
{
    Dl_info library;
    const char *name = dladdr(function, &library) ? strrchr(library.dli_fname, '/') : NULL;

    return name && (strstr(name, "abi") || strstr(name, "trampoline") ||
                    strstr(library.dli_fname, "wi4mpi"));
}

static bool is_of_mpich_family(void)
{
    static char text[VERSION_TEXT_MAX + 1];
    int (*get_version)(char *text, int *length);

    if (!(*(void **)&get_version = mpi_find("PMPI_Get_library_version")) ||
        get_version(text, &(int){0}) != 0)
        return false;
    return strstr(text, "MPICH") || strstr(text, "MVAPICH") || strstr(text, "Intel(R) MPI");
}

#define FIND(name) (*(void **)&mpi.name = mpi_find(#name))

void mpi_identify(void)
{
    int level = 0;

    if (!FIND(PMPI_Type_size_x) || !FIND(PMPI_Query_thread) || !FIND(PMPI_Comm_rank) ||
        !FIND(PMPI_Comm_size) || !FIND(PMPI_Comm_test_inter) || !FIND(PMPI_Comm_group) ||
        !FIND(PMPI_Comm_remote_group) || !FIND(PMPI_Group_size) ||
        !FIND(PMPI_Group_translate_ranks) || !FIND(PMPI_Group_free))
        return;
    void *function = *(void **)&mpi.PMPI_Comm_rank;
    dl_iterate_phdr(find_code, function);
    if (is_translated(function))
        return;
    if ((mpi.world = find_variable("ompi_mpi_comm_world"))) {
        mpi.family = MPI_OPEN_MPI;
        mpi.null_communicator = find_variable("ompi_mpi_comm_null");
        mpi.in_place = 1;
        mpi.status_ignored = 0;
        mpi.no_rank = -2;
        mpi.status_size = 24;
    } else if (is_of_mpich_family()) {
        mpi.family = MPI_MPICH;
        mpi.world = 0x44000000;
        mpi.null_communicator = 0x04000000;
        mpi.in_place = -1;
        mpi.status_ignored = 1;
        mpi.no_rank = -1;
        mpi.status_size = 20;
    }
    mpi.threaded = mpi.PMPI_Query_thread(&level) != 0 || level == THREAD_MULTIPLE;
}

struct mpi_status mpi_read_status(word statuses, size_t index)
{
    int32_t field[MPI_STATUS_SIZE_MAX / 4] = {0};
    int64_t bytes;

    memcpy(field, (const char *)statuses + index * mpi.status_size,
           mpi.status_size); /* NOLINT(*-int-to-ptr) */
    if (mpi.family == MPI_MPICH)
        return (struct mpi_status){field[2], field[3],
                                   (uint32_t)field[0] + ((int64_t)((uint32_t)field[1] >> 1) << 32),
                                   field[1] & 1};
    memcpy(&bytes, &field[4], sizeof bytes);
    return (struct mpi_status){field[0], field[1], bytes, field[3] != 0};
}
