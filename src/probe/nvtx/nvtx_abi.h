/* What the probe needs of NVTX's injection interface, versions 2 and 3. tests/conformance checks it
 * against NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NVTX_CALLBACKS = 1, NVTX_CORE = 1, NVTX_CORE2 = 5 };
enum { NVTX_NARROW = 1, NVTX_WIDE = 2, NVTX_REGISTERED = 3 };

enum nvtx_core {
    NVTX_MARK_EX = 1,
    NVTX_MARK_A,
    NVTX_MARK_W,
    NVTX_START_EX,
    NVTX_START_A,
    NVTX_START_W,
    NVTX_END,
    NVTX_PUSH_EX,
    NVTX_PUSH_A,
    NVTX_PUSH_W,
    NVTX_POP,
    NVTX_NAME_THREAD_A = 14,
    NVTX_NAME_THREAD_W,
};

enum nvtx_core2 {
    NVTX_DOMAIN_MARK = 1,
    NVTX_DOMAIN_START,
    NVTX_DOMAIN_END,
    NVTX_DOMAIN_PUSH,
    NVTX_DOMAIN_POP,
    NVTX_REGISTER_A = 10,
    NVTX_REGISTER_W,
    NVTX_DOMAIN_CREATE_A,
    NVTX_DOMAIN_CREATE_W,
};

struct nvtx_payload {
    uint64_t schema;
    size_t size;
    const void *data;
};

enum { NVTX_UINT64 = 1, NVTX_INT64, NVTX_DOUBLE, NVTX_UINT32, NVTX_INT32, NVTX_FLOAT };

#define NVTX_HAS_PAYLOADS 0xdfbd0009U

struct nvtx_attributes {
    uint16_t version;
    uint16_t size;
    uint32_t category_and_colour[3];
    uint32_t payload_type;
    uint32_t payload_count; /* with NVTX_HAS_PAYLOADS */
    union {
        const struct nvtx_payload *payloads; /* likewise */
        uint64_t uint64;
        int64_t int64;
        double real64;
        uint32_t uint32;
        int32_t int32;
        float real32;
    };
    int32_t message_type;
    const void *message;
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
    size_t size;
    /* Gives an array of pointers to the client's own function pointers. */
    int (*get_table)(int module, nvtx_function ***table, unsigned *count);
};

/* The payload extension. Each of its calls takes a domain, and then payloads and their count. */
enum { NVTX_PAYLOAD_MODULE = 2 };

enum nvtx_payload_call {
    NVTX_PUSH_PAYLOAD = 3,
    NVTX_POP_PAYLOAD,
    NVTX_START_PAYLOAD,
    NVTX_END_PAYLOAD
};

struct nvtx_segment {
    size_t id;
    size_t count;
    nvtx_function *slots;
};

struct nvtx_module {
    uint16_t version, size, id, compatibility;
    size_t count;
    struct nvtx_segment *segments;
};
