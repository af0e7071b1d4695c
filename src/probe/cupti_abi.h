/* What the probe needs of CUPTI 11.8 to 13. Each record is the start that all those versions share:
 * only the library knows where one ends. tests/conformance checks this against NVIDIA's headers. */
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

enum cupti_callback_id {
    CUPTI_CONTEXT_CREATED = 1,
    CUPTI_DRIVER_READY = 5,
    CUPTI_FATAL_ERROR = 1,
    CUPTI_DEVICE_RESET = 164,
    CUPTI_RUNTIME_PROFILER_START = 171,
    CUPTI_RUNTIME_PROFILER_STOP = 172,
    CUPTI_PROFILER_START = 308,
    CUPTI_PROFILER_STOP = 309,
    CUPTI_CONTEXT_DESTROY = 322,
};

enum {
    CUPTI_ON_ENTRY = 0,
    CUPTI_FORCED = 1,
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

/* A memset's is the same, but for the four bytes after `kind` and `runtime_correlation`. */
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
    uint32_t from, to, stream;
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

struct cupti {
#define X(name, parameters) uint32_t (*name) parameters; /* NOLINT(*-parentheses) */
    CUPTI_FUNCTIONS(X)
#undef X
    int64_t version;
};
/* clang-format on */
