#include "probe/mpi/mpi_library.h"

#include <dlfcn.h>
#include <string.h>

#include "probe/mpi/mpi_scope.h"

enum { THREAD_MULTIPLE = 3, VERSION_TEXT_MAX = 8192 };

struct mpi_library mpi;

const void *mpi_library_in(void *scope)
{
    return mpi_find(scope, "PMPI_Comm_rank");
}

/* A program may have its own copy of the variable, which is then the one that counts. */
static word find_variable(void *scope, const char *name)
{
    void *found = mpi_find(RTLD_DEFAULT, name);
    return (word)(found ? found : mpi_find(scope, name));
}

/* A layer that translates handles, as the standard ABI's does, reports the library beneath it. */
static bool is_translated(const void *function)
{
    Dl_info library;
    const char *name = dladdr(function, &library) ? strrchr(library.dli_fname, '/') : NULL;

    return name && (strstr(name, "abi") || strstr(name, "trampoline") ||
                    strstr(library.dli_fname, "wi4mpi"));
}

static bool is_of_mpich_family(void *scope)
{
    static char text[VERSION_TEXT_MAX + 1];
    int (*get_version)(char *text, int *length);

    if (!(*(void **)&get_version = mpi_find(scope, "PMPI_Get_library_version")) ||
        get_version(text, &(int){0}) != 0)
        return false;
    return strstr(text, "MPICH") || strstr(text, "MVAPICH") || strstr(text, "Intel(R) MPI");
}

#define FIND(name) (*(void **)&mpi.name = mpi_find(scope, #name))

void mpi_identify(void *scope, bool by_session)
{
    int started = 0, level = 0;

    /* Stubs may stand in front of a real library, which then has not been started. */
    if (!FIND(PMPI_Initialized) || mpi.PMPI_Initialized(&started) != 0 || !(started || by_session))
        return;
    if (!FIND(PMPI_Group_from_session_pset) && by_session)
        return;
    if (!FIND(PMPI_Type_size_x) || !FIND(PMPI_Query_thread) || !FIND(PMPI_Comm_rank) ||
        !FIND(PMPI_Comm_size) || !FIND(PMPI_Comm_test_inter) || !FIND(PMPI_Comm_group) ||
        !FIND(PMPI_Comm_remote_group) || !FIND(PMPI_Group_size) ||
        !FIND(PMPI_Group_translate_ranks) || !FIND(PMPI_Group_free) || !FIND(PMPI_Group_rank))
        return;
    mpi.library = mpi_library_in(scope);
    if (is_translated(mpi.library))
        return;
    if ((mpi.world = find_variable(scope, "ompi_mpi_comm_world"))) {
        mpi.family = MPI_OPEN_MPI;
        mpi.null_communicator = find_variable(scope, "ompi_mpi_comm_null");
        mpi.null_type = find_variable(scope, "ompi_mpi_datatype_null");
        mpi.in_place = 1;
        mpi.status_ignored = 0;
        mpi.no_rank = -2;
        mpi.status_size = 24;
    } else if (is_of_mpich_family(scope)) {
        mpi.family = MPI_MPICH;
        mpi.world = 0x44000000;
        mpi.null_communicator = 0x04000000;
        mpi.null_type = 0x0c000000;
        mpi.in_place = -1;
        mpi.status_ignored = 1;
        mpi.no_rank = -1;
        mpi.status_size = 20;
    }
    mpi.threaded = by_session || mpi.PMPI_Query_thread(&level) != 0 || level == THREAD_MULTIPLE;
}

struct mpi_status mpi_read_status(word statuses, size_t index)
{
    /* NOLINTNEXTLINE(*-int-to-ptr) */
    const int32_t *field = (const int32_t *)((const char *)statuses + index * mpi.status_size);
    int64_t bytes;

    if (mpi.family == MPI_MPICH)
        return (struct mpi_status){field[2], field[3],
                                   (uint32_t)field[0] + ((int64_t)((uint32_t)field[1] >> 1) << 32),
                                   field[1] & 1};
    memcpy(&bytes, &field[4], sizeof bytes);
    return (struct mpi_status){field[0], field[1], bytes, field[3] != 0};
}
