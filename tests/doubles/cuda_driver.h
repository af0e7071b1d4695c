/* What the doubles of libcuda and libcupti share, as the real ones do behind the scenes. */
#pragma once

#include <stdint.h>

enum sim_kind {
    SIM_READY,
    SIM_CONTEXT,
    SIM_ENTER, /* a call whose id is `a`, to the runtime if `b` */
    SIM_DRIVER_CALL,
    SIM_RUNTIME_CALL,
    SIM_KERNEL,    /* grid a, block b, graph c */
    SIM_COPY,      /* a bytes in direction b, with host memory of kind c */
    SIM_MEMSET,    /* a bytes */
    SIM_MIGRATION, /* a bytes in direction b, for the cause c */
    SIM_HUNG,      /* a kernel that never ends */
    SIM_DROPPED,   /* a records */
    SIM_EXIT,      /* as SIM_ENTER */
    SIM_GRAPH,     /* one is made */
    SIM_FATAL,     /* CUPTI shuts itself down */
};

/* The driver's calls that give a SIM_ENTER, with their real ids. */
#define SIM_CALLS_WITH_CALLBACKS(X) \
    X(cuCtxSynchronize, 17) X(cuMemsetD8_v2, 249) X(cuMemcpyHtoD_v2, 276) X(cuLaunchKernel, 307)

/* Times are CLOCK_MONOTONIC's. */
struct sim_activity {
    enum sim_kind kind;
    int64_t start, end;
    uint32_t device, stream, correlation;
    int64_t a, b, c;
    const char *name;
};

extern void (*sim_cuda_listener)(const struct sim_activity *activity);

int64_t sim_cuda_now(void);

/* The UUID that the NVML double gives the GPU behind this ordinal. 0 if there is none. */
int sim_cuda_uuid(uint8_t uuid[16], int ordinal);
