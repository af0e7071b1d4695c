/* The declarations that the probe needs from CUPTI 11.8 to 13. Each record struct is the prefix
 * that all those versions share; only the library knows a record's full size. tests/conformance
 * checks this file against NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum cupti_version { CUPTI_11_8 = 18, CUPTI_13_0 = 130000, CUPTI_14_0 = 140000 };

enum cupti_status {
    CUPTI_OK = 0,
    CUPTI_END_OF_BUFFER = 12,
    CUPTI_INCOMPATIBLE = 14,
    CUPTI_NOT_STARTED = 15,

    CUPTI_TAKEN = 39,
    CUPTI_FAILED = 999,
};

enum cupti_kind {
    CUPTI_COPY = 1,
    CUPTI_MEMSET = 2,
    CUPTI_DRIVER_CALL = 4,
    CUPTI_RUNTIME_CALL = 5,
    CUPTI_DEVICE = 8,
    CUPTI_KERNEL = 10, /* "concurrent": kind 3 would serialise the GPU */
    CUPTI_PEER_COPY = 22,
    CUPTI_MIGRATION = 25,
};

enum cupti_domain { CUPTI_DRIVER = 1, CUPTI_RUNTIME = 2, CUPTI_RESOURCE = 3, CUPTI_STATE = 6 };

/* clang-format off */
/* The calls for which the probe gets a callback: X(domain, name, id, meaning). */
#define CUPTI_WATCHED_CALLS(X) \
    X(RUNTIME, cudaDeviceReset_v3020,            164, CONTEXT_ENDING) \
    X(DRIVER,  cuCtxDestroy_v2,                  322, CONTEXT_ENDING) \
    X(RUNTIME, cudaProfilerStart_v4000,          171, PROFILER_STARTING) \
    X(DRIVER,  cuProfilerStart,                  308, PROFILER_STARTING) \
    X(RUNTIME, cudaProfilerStop_v4000,           172, PROFILER_STOPPING) \
    X(DRIVER,  cuProfilerStop,                   309, PROFILER_STOPPING) \
    X(RUNTIME, cudaMallocManaged_v6000,          206, MANAGED_MEMORY) \
    X(DRIVER,  cuMemAllocManaged,                371, MANAGED_MEMORY) \
    X(DRIVER,  cuMemPrefetchAsync,               467, MANAGED_MEMORY) \
    X(DRIVER,  cuMemPrefetchAsync_v2,            716, MANAGED_MEMORY) \
    X(RUNTIME, cudaDeviceSynchronize_v3020,      165, WAIT) \
    X(RUNTIME, cudaStreamSynchronize_v3020,      131, WAIT) \
    X(RUNTIME, cudaStreamSynchronize_ptsz_v7000, 239, WAIT) \
    X(RUNTIME, cudaEventSynchronize_v3020,       137, WAIT) \
    X(RUNTIME, cudaMemcpy_v3020,                  31, WAIT) \
    X(RUNTIME, cudaMemcpy_ptds_v7000,            215, WAIT) \
    X(DRIVER,  cuCtxSynchronize,                  17, WAIT) \
    X(DRIVER,  cuCtxSynchronize_v2,              800, WAIT) \
    X(DRIVER,  cuStreamSynchronize,              126, WAIT) \
    X(DRIVER,  cuStreamSynchronize_ptsz,         440, WAIT) \
    X(DRIVER,  cuEventSynchronize,               121, WAIT) \
    X(DRIVER,  cuMemcpyDtoH_v2,                  278, WAIT) \
    X(DRIVER,  cuMemcpyDtoH_v2_ptds,             398, WAIT)

/* Query calls, which frameworks make several times for each kernel: X(domain, name, id). */
#define CUPTI_QUERY_CALLS(X) \
    X(RUNTIME, cudaGetLastError_v3020,             10) \
    X(RUNTIME, cudaPeekAtLastError_v3020,          11) \
    X(RUNTIME, cudaGetDevice_v3020,                17) \
    X(RUNTIME, cudaStreamIsCapturing_v10000,      317) \
    X(RUNTIME, cudaStreamIsCapturing_ptsz_v10000, 318) \
    X(DRIVER,  cuCtxGetCurrent,                   304) \
    X(DRIVER,  cuPointerGetAttribute,             310) \
    X(DRIVER,  cuDevicePrimaryCtxGetState,        392) \
    X(DRIVER,  cuPointerGetAttributes,            450) \
    X(DRIVER,  cuKernelGetAttribute,              686)

enum cupti_callback_id {
    CUPTI_CONTEXT_CREATED = 1,
    CUPTI_DRIVER_READY = 5,
    CUPTI_GRAPH_CREATED = 9,
    CUPTI_FATAL_ERROR = 1,
#define X(domain, name, id, meaning) CUPTI_ID_##name = (id),
    CUPTI_WATCHED_CALLS(X)
#undef X
};
/* clang-format on */

enum {
    CUPTI_CALL_IDS_MAX = 1024, /* in each domain */
    CUPTI_ON_ENTRY = 0,
    CUPTI_FORCED = 1,
    CUPTI_DEFAULT_THREAD_IDS = 0,
    CUPTI_SYSTEM_THREAD_IDS = 1,
    CUPTI_BUFFERS_ARE_ZEROED = 5,
    CUPTI_PAGEABLE = 1,
    CUPTI_PINNED = 2,
    CUPTI_ALL_DEVICES = 2,
    CUPTI_MIGRATED_TO_DEVICE = 1,
    CUPTI_MIGRATED_TO_HOST = 2,
    CUPTI_MIGRATED_TO_PEER = 8,
};

struct cupti_kernel {
    uint32_t kind;
    uint16_t unused;
    uint16_t registers;
    uint32_t unused2[2];
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3];
    int32_t static_shared, dynamic_shared;
    uint32_t unused3[2];
    uint32_t correlation;
    int64_t grid_id;
    const char *name;
    uint32_t unused4[11];
    uint32_t graph;
};

/* A memset's record has this layout too, except that `direction`, `from`, `to`, `flags` and
 * `runtime_correlation` do not apply to it. */
struct cupti_copy {
    uint32_t kind;
    uint8_t direction, from, to, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
    uint32_t correlation, runtime_correlation;
    uint32_t unused[5];
    uint32_t graph;
};

struct cupti_peer_copy {
    uint32_t kind;
    uint8_t direction, from, to, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
    uint32_t unused[4];
    uint32_t correlation;
    uint64_t unused2[2];
    uint32_t graph;
};

struct cupti_migration {
    uint32_t kind;
    uint32_t direction;
    uint64_t bytes, start, end, address;
    uint32_t from, to, stream, process, cause;
};

struct cupti_call {
    uint32_t kind;
    uint32_t id;
    uint64_t start, end;
    uint32_t process, thread, correlation;
};

struct cupti_device {
    uint32_t kind;
    uint32_t unused[27];
    uint32_t id;
    uint32_t ecc;
    uint8_t uuid[16];
    const char *name; /* from 13.0, ours to free */
    uint8_t visible;
};

struct cupti_migration_counter {
    uint32_t scope, direction, device, enable;
};

/* What a callback is told of an API call. */
struct cupti_call_site {
    uint32_t site; /* CUPTI_ON_ENTRY, or not */
    const void *unused[7];
    uint32_t correlation;
};

struct cupti_fatal_error {
    uint32_t status;
    const char *message;
};

typedef void cupti_callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void cupti_buffer_wanted(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_filled(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used);

/* clang-format off */
#define CUPTI_FUNCTIONS(X) \
    X(cuptiSubscribe, (void **subscriber, cupti_callback *callback, void *user)) \
    X(cuptiUnsubscribe, (void *subscriber)) \
    X(cuptiEnableCallback, (uint32_t enable, void *subscriber, uint32_t domain, uint32_t id)) \
    X(cuptiGetCallbackName, (uint32_t domain, uint32_t id, const char **name)) \
    X(cuptiGetResultString, (uint32_t status, const char **text)) \
    X(cuptiGetDeviceId, (void *context, uint32_t *device)) \
    X(cuptiGetTimestamp, (uint64_t *time)) \
    X(cuptiSetThreadIdType, (uint32_t type)) \
    X(cuptiActivityEnable, (uint32_t kind)) \
    X(cuptiActivityDisable, (uint32_t kind)) \
    X(cuptiActivityFlushAll, (uint32_t flags)) \
    X(cuptiActivitySetAttribute, (uint32_t attribute, size_t *size, void *value)) \
    X(cuptiActivityGetNextRecord, (uint8_t *buffer, size_t used, void **record)) \
    X(cuptiActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *dropped)) \
    X(cuptiActivityRegisterCallbacks, (cupti_buffer_wanted *wanted, cupti_buffer_filled *filled)) \
    X(cuptiActivityRegisterTimestampCallback, (uint64_t (*now)(void))) \
    X(cuptiActivityConfigureUnifiedMemoryCounter, (struct cupti_migration_counter *counters, uint32_t count))

/* These came with 12.5, and are NULL before. */
#define CUPTI_NEWER_FUNCTIONS(X) \
    X(cuptiActivityEnableRuntimeApi, (uint32_t id, uint8_t enable)) \
    X(cuptiActivityEnableDriverApi, (uint32_t id, uint8_t enable))

struct cupti {
#define X(name, parameters) uint32_t (*name) parameters; /* NOLINT(*-parentheses) */
    CUPTI_FUNCTIONS(X)
    CUPTI_NEWER_FUNCTIONS(X)
#undef X
    void *library; /* from dlopen() */
    int64_t version;
};
/* clang-format on */
