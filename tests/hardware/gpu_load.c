/* gpu-load SECONDS: keeps CUDA's first GPU busy. It needs the driver, but no toolkit: the driver
 * compiles the kernel from PTX. `gpu-load --ptx` prints that. `gpu-load --known` makes a fixed
 * number of launches and copies instead, for a trace to be checked against, and `gpu-load --long
 * SECONDS` runs one kernel for that long. `gpu-load --nccl LIBRARY` makes known NCCL calls. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

enum { BLOCKS = 4096, THREADS = 256 };

static const char kernel[] = ".version 6.3\n"
                             ".target sm_50\n"
                             ".address_size 64\n"
                             ".visible .entry spin(.param .u64 out)\n"
                             "{\n"
                             "    .reg .pred %more;\n"
                             "    .reg .u32 %step;\n"
                             "    .reg .u64 %address;\n"
                             "    .reg .f32 %x;\n"
                             "    mov.u32 %step, %tid.x;\n"
                             "    cvt.rn.f32.u32 %x, %step;\n"
                             "again:\n"
                             "    fma.rn.f32 %x, %x, 0f3F7FFF00, 0f3F000000;\n"
                             "    add.u32 %step, %step, 1;\n"
                             "    setp.lt.u32 %more, %step, 100000;\n"
                             "    @%more bra again;\n"
                             "    ld.param.u64 %address, [out];\n"
                             "    cvta.to.global.u64 %address, %address;\n"
                             "    st.global.f32 [%address], %x;\n"
                             "    ret;\n"
                             "}\n"
                             ".visible .entry hold(.param .u64 nanoseconds)\n"
                             "{\n"
                             "    .reg .pred %more;\n"
                             "    .reg .u64 %now, %end;\n"
                             "    ld.param.u64 %end, [nanoseconds];\n"
                             "    mov.u64 %now, %globaltimer;\n"
                             "    add.u64 %end, %end, %now;\n"
                             "waiting:\n"
                             "    mov.u64 %now, %globaltimer;\n"
                             "    setp.lt.u64 %more, %now, %end;\n"
                             "    @%more bra waiting;\n"
                             "    ret;\n"
                             "}\n";

static struct {
    int (*cuInit)(unsigned);
    int (*cuDeviceGet)(int *, int);
    int (*cuDevicePrimaryCtxRetain)(void **, int);
    int (*cuCtxSetCurrent)(void *);
    int (*cuModuleLoadData)(void **, const void *);
    int (*cuModuleGetFunction)(void **, void *, const char *);
    int (*cuMemAlloc_v2)(uint64_t *, size_t);
    int (*cuLaunchKernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, void *, void **, void **);
    int (*cuCtxSynchronize)(void);
    int (*cuMemAllocHost_v2)(void **, size_t);
    int (*cuMemcpyHtoD_v2)(uint64_t, const void *, size_t);
    int (*cuMemcpyDtoH_v2)(void *, uint64_t, size_t);
    int (*cuMemsetD8_v2)(uint64_t, unsigned char, size_t);
} cuda;

static void *driver;

static void check(const char *call, int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "gpu-load: %s failed with %d\n", call, status);
    exit(EXIT_FAILURE);
}

#define CUDA(name, ...) \
    check(#name, (*(void **)&cuda.name = dlsym(driver, #name)) ? cuda.name(__VA_ARGS__) : -1)

static void do_known_work(void *function, uint64_t memory)
{
    static char pageable[MIB];
    void *pinned = NULL;

    CUDA(cuMemAllocHost_v2, &pinned, 2 * MIB);
    for (int i = 0; i < 10; i++)
        CUDA(cuMemcpyHtoD_v2, memory, pageable, sizeof pageable);
    for (int i = 0; i < 3; i++)
        CUDA(cuMemsetD8_v2, memory, 1, 4 * MIB);
    for (int i = 0; i < 100; i++)
        CUDA(cuLaunchKernel, function, 8, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&memory}, NULL);
    for (int i = 0; i < 5; i++)
        CUDA(cuMemcpyDtoH_v2, pinned, memory, 2 * MIB);
    CUDA(cuCtxSynchronize, );
}

static void run_long_kernel(void *module, int64_t duration)
{
    void *function = NULL;

    CUDA(cuModuleGetFunction, &function, module, "hold");
    CUDA(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&duration}, NULL);
    CUDA(cuCtxSynchronize, );
}

/* With no communicator the calls fail, but NCCL has given their payloads by then. */
static void call_nccl(const char *path, uint64_t memory)
{
    enum { FLOAT = 7, SUM = 0, COUNT = MIB / sizeof(float) };
    struct id {
        char bytes[128];
    } id;
    int (*get_id)(struct id *), (*init)(void **, int, struct id, int);
    int (*all_reduce)(uint64_t, uint64_t, size_t, int, int, void *, void *);
    int (*all_gather)(uint64_t, uint64_t, size_t, int, void *, void *);
    void *nccl = dlopen(path, RTLD_LAZY), *communicator = NULL;

    check("loading NCCL", !nccl);
    *(void **)&get_id = dlsym(nccl, "ncclGetUniqueId");
    *(void **)&init = dlsym(nccl, "ncclCommInitRank");
    *(void **)&all_reduce = dlsym(nccl, "ncclAllReduce");
    *(void **)&all_gather = dlsym(nccl, "ncclAllGather");
    check("finding NCCL's functions", !get_id || !init || !all_reduce || !all_gather);
    if (get_id(&id) != 0 || init(&communicator, 1, id, 0) != 0) {
        puts("NCCL made no communicator");
        communicator = NULL;
    }
    for (int i = 0; i < 10; i++)
        all_reduce(memory, memory + MIB, COUNT, FLOAT, SUM, communicator, NULL);
    all_gather(memory, memory + MIB, COUNT, FLOAT, communicator, NULL);
    CUDA(cuCtxSynchronize, );
}

int main(int argc, char **argv)
{
    void *context = NULL, *module = NULL, *function = NULL;
    uint64_t memory;
    int64_t duration = 0;
    bool known = argc == 2 && text_equal(argv[1], "--known");
    bool is_long = argc == 3 && text_equal(argv[1], "--long");
    const char *nccl = argc == 3 && text_equal(argv[1], "--nccl") ? argv[2] : NULL;
    int device = 0;

    if (argc == 2 && text_equal(argv[1], "--ptx"))
        return fputs(kernel, stdout) == EOF;
    if (!known && !nccl &&
        (argc != 2 + is_long || !units_parse_duration(argv[argc - 1], SECOND, &duration))) {
        fputs("Usage: gpu-load SECONDS\n", stderr);
        return 2;
    }
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!driver) {
        fprintf(stderr, "gpu-load: %s\n", dlerror());
        return EXIT_FAILURE;
    }
    CUDA(cuInit, 0);
    CUDA(cuDeviceGet, &device, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, device);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuModuleLoadData, &module, kernel);
    CUDA(cuModuleGetFunction, &function, module, "spin");
    CUDA(cuMemAlloc_v2, &memory, 512 * MIB);
    if (known)
        do_known_work(function, memory);
    if (nccl)
        call_nccl(nccl, memory);
    if (is_long)
        run_long_kernel(module, duration);
    for (int64_t end = clock_now() + duration; !is_long && clock_now() < end;) {
        CUDA(cuLaunchKernel, function, BLOCKS, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){&memory},
             NULL);
        CUDA(cuCtxSynchronize, );
    }
    return EXIT_SUCCESS;
}
