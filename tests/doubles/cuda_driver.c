/* A libcuda.so.1 that runs nothing, but loads an injection library as the real one does and tells
 * the CUPTI double what was asked of it. Each copy takes 50 us and each kernel 100 us, except that
 * one called "hold" takes the nanoseconds in its first argument. */
#include "cuda_driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NO_DEVICE = 101, STREAM = 7, QUEUE_LENGTH = 1024, PAGEABLE = 1, PINNED = 2 };

enum { LAUNCH_COST = 2000, SYNCHRONIZE_ID = 17 };

void (*sim_cuda_listener)(const struct sim_activity *activity);

static _Atomic uint32_t correlation;
static _Atomic int64_t gpu_free_at;
static _Atomic uint32_t current;
static void *pinned;

int64_t sim_cuda_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int sim_cuda_uuid(uint8_t uuid[16], int ordinal)
{
    const char *list =
        getenv("CUDA_VISIBLE_DEVICES") ? getenv("CUDA_VISIBLE_DEVICES") : "0,1,2,3,4,5,6,7";

    for (; list && ordinal > 0; ordinal--)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    if (!list || !*list)
        return 0;
    memcpy(uuid, (uint8_t[16]){(uint8_t)strtol(list, NULL, 10), 0, 0xab, 0xcd, 0, 0, 0x40, 0, 0x80},
           16);
    return 1;
}

static void tell(struct sim_activity activity)
{
    if (sim_cuda_listener)
        sim_cuda_listener(&activity);
}

static void sleep_until(int64_t time)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){time / 1000000000, time % 1000000000}, NULL);
}

/* Returns the call's correlation id. */
static uint32_t enter(const char *name)
{
    struct sim_activity entry = {SIM_ENTER, .correlation = ++correlation};

#define X(call, number) entry.a = strcmp(name, #call) == 0 ? (number) : entry.a;
    SIM_CALLS_WITH_CALLBACKS(X)
#undef X
    if (entry.a)
        tell(entry);
    return entry.correlation;
}

static int call(const char *name, struct sim_activity work, int64_t duration)
{
    work.correlation = enter(name);
    int64_t start = sim_cuda_now();

    while (duration && sim_cuda_now() < start + LAUNCH_COST)
        continue;
    if (duration && gpu_free_at - start > QUEUE_LENGTH * duration)
        sleep_until(gpu_free_at - QUEUE_LENGTH * duration);
    work.device = current;
    work.stream = STREAM;
    work.start = gpu_free_at > start + 5000 ? gpu_free_at : start + 5000;
    work.end = work.start + duration;
    if (duration) {
        gpu_free_at = work.end;
        tell(work);
    }
    tell((struct sim_activity){SIM_DRIVER_CALL, start, sim_cuda_now(),
                               .correlation = work.correlation, .name = name});
    return 0;
}

static int plain_call(const char *name)
{
    return call(name, (struct sim_activity){0}, 0);
}

int cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(void);

    if (library && (*(void **)&initialize = dlsym(library, "InitializeInjection")) &&
        initialize() != 1)
        abort();
    tell((struct sim_activity){.kind = SIM_READY});
    return (int)flags;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return sim_cuda_uuid((uint8_t[16]){0}, ordinal) ? plain_call(__func__) : NO_DEVICE;
}

int cuDeviceGetUuid(uint8_t *uuid, int device)
{
    if (getenv("SIM_CUDA_SLOW_UUID"))
        sleep_until(sim_cuda_now() + 200000000);
    return sim_cuda_uuid(uuid, device) && !getenv("SIM_CUDA_NO_UUID") ? plain_call(__func__)
                                                                      : NO_DEVICE;
}

int cuDeviceGetName(char *name, int size, int device)
{
    (void)device;
    strncpy(name, "Simulated", (size_t)size);
    return plain_call(__func__);
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    static uint32_t contexts[64];

    *context = &contexts[device];
    contexts[device] = (uint32_t)device;
    tell((struct sim_activity){SIM_CONTEXT, .device = (uint32_t)device});
    return plain_call(__func__);
}

int cuCtxSetCurrent(void *context)
{
    current = *(uint32_t *)context;
    return plain_call(__func__);
}

int cuModuleLoadData(void **module, const void *image)
{
    *module = (void *)image;
    return plain_call(__func__);
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    (void)module;
    *function = (void *)name;
    return plain_call(__func__);
}

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    *address = size;
    return plain_call(__func__);
}

int cuMemAllocHost_v2(void **memory, size_t size)
{
    *memory = pinned = malloc(size);
    return plain_call(__func__);
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size)
{
    (void)to;
    return call(__func__,
                (struct sim_activity){SIM_COPY, .a = (int64_t)size, .b = 1,
                                      .c = from == pinned ? PINNED : PAGEABLE},
                50000);
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size)
{
    (void)from;
    return call(__func__,
                (struct sim_activity){SIM_COPY, .a = (int64_t)size, .b = 2,
                                      .c = to == pinned ? PINNED : PAGEABLE},
                50000);
}

int cuMemsetD8_v2(uint64_t to, unsigned char value, size_t size)
{
    (void)to, (void)value;
    return call(__func__, (struct sim_activity){SIM_MEMSET, .a = (int64_t)size}, 50000);
}

int cuLaunchKernel(void *function, unsigned grid, unsigned grid_y, unsigned grid_z, unsigned block,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                   void **arguments, void **extra)
{
    (void)grid_y, (void)grid_z, (void)block_y, (void)block_z, (void)shared, (void)stream,
        (void)extra;
    return call(__func__,
                (struct sim_activity){SIM_KERNEL, .a = grid, .b = block, .name = function},
                strcmp(function, "hold") == 0 ? *(const int64_t *)arguments[0] : 100000);
}

int cuCtxSynchronize(void)
{
    uint32_t id = enter(__func__);
    int64_t start = sim_cuda_now();

    sleep_until(gpu_free_at);
    tell((struct sim_activity){SIM_DRIVER_CALL, start, sim_cuda_now(), .correlation = id,
                               .name = __func__});
    tell((struct sim_activity){SIM_EXIT, .a = SYNCHRONIZE_ID});
    return 0;
}

int cuProfilerStart(void)
{
    tell((struct sim_activity){SIM_ENTER, .a = 308});
    return 0;
}

int cuProfilerStop(void)
{
    tell((struct sim_activity){SIM_ENTER, .a = 309});
    return 0;
}
