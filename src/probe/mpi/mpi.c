/* The wrappers, in a library of their own since it must be preloaded. It defines no name of MPI's,
 * which would make a serial program think that it had one. It redirects each object's imports.
 *
 * Each call has two wrappers, because Fortran bindings go straight to PMPI_. Each passes on to the
 * definition that its caller would have reached, which may be another tool's; a call that comes
 * through again on the way is not counted twice. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/core/imports.h"
#include "probe/core/probe.h"
#include "probe/core/writer.h"
#include "probe/mpi/mpi_calls.h"
#include "probe/mpi/mpi_scope.h"
#include "probe/mpi/mpi_trace.h"
#include "probe/stacks/call_stack.h"

enum { MPI_FAILED = 16 }; /* "other" in Open MPI, "internal" in MPICH */

PROBE_ENTRY _Atomic int gpuwhy_capturing; /* what capture_range_count points to */

static _Thread_local struct {
    uintptr_t frame; /* 0 if no call is being traced */
    uintptr_t callers;
} outer;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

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

    snprintf(name, sizeof name, "%s%s", profiling ? "P" : "", call->symbol);
    *route = (struct mpi_route){objects_segment_at(caller), .scope = mpi_scope_of(name, caller)};
    if (route->scope) {
        *(void **)&route->function = mpi_find(route->scope, name);
        route->library = mpi_library_in(route->scope);
        /* The library's own calls to PMPI_ are not the program's, as a language binding's are. */
        route->traced = probe_start(PROBE_MPI) &&
                        !(profiling && address_range_holds(route->callers, route->library));
        if (route->traced)
            call_stack_start();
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

static int intercept(struct mpi_call *call, bool profiling, word *arguments, const void *caller,
                     const void *frame)
{
    const struct mpi_route *route = call->routes[profiling];
    struct mpi_route found;

    while (route && !address_range_holds(route->callers, caller))
        route = route->next;
    if (!route && !resolve(call, profiling, caller, &found))
        return MPI_FAILED;
    route = route ? route : &found;
    if (!route->traced || is_passing_through(route, (uintptr_t)frame))
        return mpi_invoke(route->function, arguments);

    outer.frame = (uintptr_t)frame;
    outer.callers = route->callers.start;
    int result = mpi_trace(call, route, arguments, frame);
    outer.frame = 0;
    return result;
}

/* All take the most arguments that any has. The surplus is whatever lay in the registers and on the
 * caller's stack, and is passed on unread. */
#define WRAPPER(symbol, call, profiling)                                                      \
    static int symbol(word a, word b, word c, word d, word e, word f, word g, word h, word i, \
                      word j, word k, word l, word m)                                         \
    {                                                                                         \
        return intercept(&(call), profiling, (word[]){a, b, c, d, e, f, g, h, i, j, k, l, m}, \
                         __builtin_return_address(0), __builtin_frame_address(0));            \
    }

#define WRAP_FORM(its_symbol, function, its_role, its_arguments, is_large)    \
    static struct mpi_call call_##its_symbol = {.name = "MPI_" #function,     \
                                                .symbol = #its_symbol,        \
                                                .role = ROLE_##its_role,      \
                                                .arguments = (its_arguments), \
                                                .large = (is_large)};         \
    WRAPPER(its_symbol, call_##its_symbol, false)                             \
    WRAPPER(P##its_symbol, call_##its_symbol, true)

#define WRAP(function, role, arguments) WRAP_FORM(MPI_##function, function, role, arguments, false)
#define WRAP_LARGE(function, role, arguments) \
    WRAP(function, role, arguments) WRAP_FORM(MPI_##function##_c, function, role, arguments, true)
#define WRAP_EARLY(function, role, arguments) \
    WRAP_LARGE(function, role, arguments)     \
    WRAP_FORM(MPIX_##function, function, role, arguments, false)

MPI_CALLS(WRAP, WRAP_LARGE, WRAP_EARLY)

#define FORM_ROW(symbol) {#symbol, {symbol, P##symbol}},
#define ROW(function, role, arguments) FORM_ROW(MPI_##function)
#define LARGE_ROWS(function, role, arguments) ROW(function, , ) FORM_ROW(MPI_##function##_c)
#define EARLY_ROWS(function, role, arguments) LARGE_ROWS(function, , ) FORM_ROW(MPIX_##function)

static const struct {
    const char *name;
    mpi_function *forms[2]; /* for MPI_ and for PMPI_ */
} wrappers[] = {MPI_CALLS(ROW, LARGE_ROWS, EARLY_ROWS)};

/* A wrapper finds the global definition that comes after this library, if there is one. An import
 * that leads to any other, such as one in the program itself, is left alone. */
static bool would_reach_the_same(const char *name, const void *target)
{
    void *next = mpi_find(RTLD_NEXT, name);
    return next == mpi_find(RTLD_DEFAULT, name) && (!next || !target || target == next);
}

static void *choose_wrapper(const char *name, void *target)
{
    bool profiling = *name == 'P';

    if (strncmp(name + profiling, "MPI", strlen("MPI")) != 0)
        return NULL;
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++) {
        if (strcmp(wrappers[i].name, name + profiling) == 0)
            return would_reach_the_same(name, target) ? (void *)wrappers[i].forms[profiling] : NULL;
    }
    return NULL;
}

__attribute__((constructor)) static void redirect_new_objects(void)
{
    static unsigned long long redirected;
    struct object_counts counts = objects_count();
    unsigned long long fresh = counts.ever_loaded - redirected;
    int saved = errno;
    struct object object;

    redirected = counts.ever_loaded;
    for (int i = counts.present; i > 0 && fresh > 0 && object_at_index(--i, &object); fresh--)
        imports_redirect(&object, choose_wrapper);
    errno = saved;
}

/* The start-up code of every program and library calls this hook of gprof's, if anyone defines it.
 * That is after the loader has relocated all that it is loading, and before their constructors. The
 * loader's lock is held then, or else the process is just starting. */
PROBE_ENTRY void __gmon_start__(void) /* NOLINT(*-reserved-identifier) */
{
    redirect_new_objects();
}

/* AddressSanitizer refuses to start behind any preloaded library, unless it is told otherwise. The
 * job may well set ASAN_OPTIONS over ours, but seldom defines this too. */
PROBE_ENTRY const char *__asan_default_options(void) /* NOLINT(*-reserved-identifier) */
{
    return "verify_asan_link_order=0";
}
