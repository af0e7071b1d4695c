/* The wrappers, in a library of their own since they must be preloaded. Each call has two, because
 * Fortran bindings go straight to PMPI_. Each passes on to the next definition of its own name,
 * which may be another tool's; a call that comes through again on the way is not counted twice. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/mpi_calls.h"
#include "probe/mpi_handles.h"
#include "probe/mpi_trace.h"
#include "probe/writer.h"

enum { MPI_FAILED = 16 }; /* "other" in Open MPI, "internal" in MPICH */

static _Thread_local bool inside;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool wanted;

static mpi_function *find_next(const struct mpi_call *call, bool profiling, bool large)
{
    char name[64];
    mpi_function *function;

    snprintf(name, sizeof name, "%s%s%s", profiling ? "P" : "", call->name, large ? "_c" : "");
    *(void **)&function = mpi_find(name);
    return function;
}

static mpi_function *resolve(struct mpi_call *call, bool profiling)
{
    int saved = errno;
    mpi_function *function = find_next(call, profiling, call->large);

    wanted = link_start(PROBE_MPI);
    pthread_mutex_lock(&mutex);
    if (!call->next[0] && !call->next[1])
        mpi_prepare(call);
    call->next[profiling] = function;
    pthread_mutex_unlock(&mutex);
    errno = saved;
    return function;
}

static int intercept(struct mpi_call *call, struct mpi_call *small, bool profiling, word *arguments,
                     const void *caller);

/* A program may ask at run time whether its MPI has the large forms, as mpi4py does, and find ours.
 * If the library has none, the ordinary form stands in. */
static int call_smaller(const struct mpi_call *call, struct mpi_call *small, bool profiling,
                        word *arguments)
{
    const struct mpi_group *group =
        mpi.family && mpi_has(call, 'c') && strpbrk(call->arguments, "vV")
            ? mpi_group_of(mpi_handle(*mpi_argument(call, arguments, 'c')))
            : NULL;
    size_t size = group ? (size_t)group->size : 0;
    int *narrow = calloc(4 * size + 1, sizeof *narrow), *next = narrow;
    bool fits = narrow != NULL;
    bool is_root = !group || !mpi_has(call, 'p') ||
                   (!group->inter && (int)*mpi_argument(call, arguments, 'p') == group->rank);
    bool in_place = mpi_has(call, 'b') && *mpi_argument(call, arguments, 'b') == mpi.in_place;

    for (const char *letter = call->arguments; fits && *letter; letter++) {
        word *argument = &arguments[letter - call->arguments];
        if (*letter == 'n' || *letter == 'N')
            fits = *argument == (int)*argument;
        if (!strchr("vVdD", *letter) || !is_root || (in_place && *letter >= 'a'))
            continue;
        for (size_t i = 0; i < size; i++) {
            int64_t wide = ((const int64_t *)*argument)[i]; /* NOLINT(*-int-to-ptr) */
            next[i] = (int)wide;
            fits &= next[i] == wide;
        }
        fits &= group != NULL;
        *argument = (word)next;
        next += size;
    }
    int result = fits ? intercept(small, NULL, profiling, arguments, NULL) : MPI_FAILED;
    /* A call that does not block may go on reading the arrays, and nothing says when it stops. */
    if (next == narrow || !mpi_has(call, 'r'))
        free(narrow);
    return result; /* NOLINT(*.Malloc) */
}

static int intercept(struct mpi_call *call, struct mpi_call *small, bool profiling, word *arguments,
                     const void *caller)
{
    mpi_function *function = call->next[profiling];

    if (!function && (call->absent || !(function = resolve(call, profiling)))) {
        call->absent = small != NULL;
        return small ? call_smaller(call, small, profiling, arguments) : MPI_FAILED;
    }
    if (inside || !wanted || (profiling && mpi_is_internal(caller)))
        return mpi_invoke(function, arguments);
    inside = true;
    int result = mpi_trace(call, function, arguments);
    inside = false;
    return result;
}

/* All take the most arguments that any has. The surplus is whatever lay in the registers and on the
 * caller's stack, and is passed on unread. */
#define WRAPPER(symbol, call, small, profiling)                                                    \
    PROBE_ENTRY int symbol(word a, word b, word c, word d, word e, word f, word g, word h, word i, \
                           word j, word k, word l, word m)                                         \
    {                                                                                              \
        return intercept(call, small, profiling, (word[]){a, b, c, d, e, f, g, h, i, j, k, l, m},  \
                         __builtin_return_address(0));                                             \
    }

#define WRAP(function, its_role, its_arguments)                                           \
    static struct mpi_call call_##function = {                                            \
        .name = "MPI_" #function, .role = ROLE_##its_role, .arguments = (its_arguments)}; \
    WRAPPER(MPI_##function, &call_##function, NULL, false)                                \
    WRAPPER(PMPI_##function, &call_##function, NULL, true)

#define WRAP_BOTH(function, its_role, its_arguments)                         \
    WRAP(function, its_role, its_arguments)                                  \
    static struct mpi_call large_##function = {.name = "MPI_" #function,     \
                                               .role = ROLE_##its_role,      \
                                               .arguments = (its_arguments), \
                                               .large = true};               \
    WRAPPER(MPI_##function##_c, &large_##function, &call_##function, false)  \
    WRAPPER(PMPI_##function##_c, &large_##function, &call_##function, true)

MPI_CALLS(WRAP, WRAP_BOTH)
