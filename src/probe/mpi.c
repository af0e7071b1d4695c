/* The wrappers, in a library of their own since they must be preloaded. Each call has two, because
 * Fortran bindings go straight to PMPI_. Each passes on to the next definition of its own name,
 * which may be another tool's; a call that comes through again on the way is not counted twice. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/mpi_calls.h"
#include "probe/mpi_imports.h"
#include "probe/mpi_trace.h"
#include "probe/writer.h"

enum { MPI_FAILED = 16 }; /* "other" in Open MPI, "internal" in MPICH */

PROBE_ENTRY _Atomic int gpuwhy_capturing; /* what link_capturing points to */

static _Thread_local struct {
    uintptr_t frame; /* 0 if no call is being traced */
    uintptr_t callers;
} outer;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void divert_large_forms(void *scope);

/* With no memory, the route is found again for each call. */
static void remember(struct mpi_call *call, bool profiling, const struct mpi_route *route)
{
    struct mpi_route *kept = malloc(sizeof *kept);

    pthread_mutex_lock(&mutex);
    if (!call->routes[0] && !call->routes[1])
        mpi_prepare(call);
    if (kept) {
        *kept = *route;
        kept->next = call->routes[profiling];
        call->routes[profiling] = kept;
    }
    pthread_mutex_unlock(&mutex);
}

static bool resolve(struct mpi_call *call, bool profiling, const void *caller,
                    struct mpi_route *route)
{
    int saved = errno;
    char name[64];

    snprintf(name, sizeof name, "%s%s%s", profiling ? "P" : "", call->name,
             call->large ? "_c" : "");
    *route = (struct mpi_route){mpi_segment_at(caller), .scope = mpi_scope_of(name, caller)};
    if (route->scope) {
        *(void **)&route->function = mpi_find(route->scope, name);
        route->library = mpi_library_in(route->scope);
        /* The library's own calls to PMPI_ are not the program's, as a language binding's are. */
        route->traced =
            link_start(PROBE_MPI) && !(profiling && mpi_span_holds(route->callers, route->library));
        remember(call, profiling, route);
    }
    errno = saved;
    return route->function != NULL;
}

/* An error handler may throw or jump out of the outer call, so a flag could stay set for good. A
 * call that is passing through again lies deeper on the stack, and comes from other code. */
static bool is_passing_through(const struct mpi_route *route, uintptr_t frame)
{
    return frame < outer.frame && route->callers.start != outer.callers;
}

static int intercept(struct mpi_call *call, bool profiling, word *arguments, const void *caller)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    const struct mpi_route *route = call->routes[profiling];
    struct mpi_route found;

    while (route && !mpi_span_holds(route->callers, caller))
        route = route->next;
    if (!route && !resolve(call, profiling, caller, &found))
        return MPI_FAILED;
    route = route ? route : &found;
    if (!route->traced || is_passing_through(route, frame))
        return mpi_invoke(route->function, arguments);

    outer.frame = frame;
    outer.callers = route->callers.start;
    int result = mpi_trace(call, route, arguments);
    outer.frame = 0;
    if (call->role == ROLE_INIT && result == 0)
        divert_large_forms(route->scope);
    return result;
}

/* All take the most arguments that any has. The surplus is whatever lay in the registers and on the
 * caller's stack, and is passed on unread. */
#define WRAPPER(linkage, symbol, call, profiling)                                              \
    linkage int symbol(word a, word b, word c, word d, word e, word f, word g, word h, word i, \
                       word j, word k, word l, word m)                                         \
    {                                                                                          \
        return intercept(&(call), profiling, (word[]){a, b, c, d, e, f, g, h, i, j, k, l, m},  \
                         __builtin_return_address(0));                                         \
    }

#define WRAP(function, its_role, its_arguments)                                           \
    static struct mpi_call call_##function = {                                            \
        .name = "MPI_" #function, .role = ROLE_##its_role, .arguments = (its_arguments)}; \
    WRAPPER(PROBE_ENTRY, MPI_##function, call_##function, false)                          \
    WRAPPER(PROBE_ENTRY, PMPI_##function, call_##function, true)

#define WRAP_BOTH(function, its_role, its_arguments)                         \
    WRAP(function, its_role, its_arguments)                                  \
    static struct mpi_call large_##function = {.name = "MPI_" #function,     \
                                               .role = ROLE_##its_role,      \
                                               .arguments = (its_arguments), \
                                               .large = true};               \
    WRAPPER(static, MPI_##function##_c, large_##function, false)             \
    WRAPPER(static, PMPI_##function##_c, large_##function, true)

MPI_CALLS(WRAP, WRAP_BOTH)

#define SKIP(function, its_role, its_arguments)
#define DIVERT(function, its_role, its_arguments)        \
    {"MPI_" #function "_c", (void *)MPI_##function##_c}, \
        {"PMPI_" #function "_c", (void *)PMPI_##function##_c},

static void divert_large_forms(void *scope)
{
    static const struct mpi_diversion diversions[] = {MPI_CALLS(SKIP, DIVERT)};

    if (mpi_find(scope, "MPI_Send_c"))
        mpi_imports_divert(scope, diversions, sizeof diversions / sizeof *diversions);
}
