#include "probe/cuda/cupti_yield.h"

#include <dlfcn.h>
#include <errno.h>

#include "probe/core/imports.h"
#include "probe/core/writer.h"
#include "probe/cuda/cupti_session.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Each has at most four arguments, all pointers. The surplus is passed on unread. */
typedef uint32_t cupti_call(void *, void *, void *, void *);

/* Kineto no longer subscribes. It only registers its callbacks, over ours. */
#define TAKING_CALLS(X)                       \
    X(cuptiSubscribe)                         \
    X(cuptiSubscribe_v2)                      \
    X(cuptiActivityRegisterCallbacks)         \
    X(cuptiActivityRegisterCallbacks_v2)      \
    X(cuptiActivityRegisterTimestampCallback) \
    X(cuptiFinalize)

static void give_way(void)
{
    int saved = errno;

    if (cupti_session_release())
        writer_timed_note("cupti-gave-way",
                          "the job started a profiler of its own, such as torch.profiler. CUPTI "
                          "serves one at a time, so gpuwhy gave way: that process's later CUDA "
                          "work is not in this recording.");
    errno = saved;
}

#define WRAP(name)                                                     \
    static cupti_call *real_##name;                                    \
    static uint32_t wrapped_##name(void *a, void *b, void *c, void *d) \
    {                                                                  \
        give_way();                                                    \
        return real_##name(a, b, c, d);                                \
    }

TAKING_CALLS(WRAP)

#define ROW(name) {#name, &real_##name, wrapped_##name},
static const struct {
    const char *name;
    cupti_call **real, *wrapper;
} calls[] = {TAKING_CALLS(ROW)};

/* An import that is not yet bound will find the replaced export. */
static void *choose(const char *name, void *target)
{
    (void)name;
    for (size_t i = 0; target && i < COUNT(calls); i++) {
        if (target == (void *)*calls[i].real)
            return (void *)calls[i].wrapper;
    }
    return NULL;
}

void cupti_yield_to_the_job(void)
{
    struct object object;

    for (size_t i = 0; i < COUNT(calls); i++) {
        *calls[i].real = (cupti_call *)dlsym(cupti.library, calls[i].name);
        if (*calls[i].real)
            imports_replace_export((void *)*calls[i].real, (void *)calls[i].wrapper);
        else
            dlerror();
    }
    for (int i = 0; object_at_index(i, &object); i++) {
        /* Opening it waits for a load that is under way, and keeps it from being unloaded. */
        void *handle = dlopen(*object.path ? object.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            imports_redirect(&object, choose);
            dlclose(handle);
        } else {
            dlerror();
        }
    }
}
