/* What the probe needs of OpenACC's profiling interface. tests/conformance checks it against GCC's
 * acc_prof.h. */
#pragma once

#include <stddef.h>

/* The start events. Each one's end event is the next number. */
enum openacc_start {
    OPENACC_INIT = 1,
    OPENACC_ENTER_DATA = 10,
    OPENACC_EXIT_DATA = 12,
    OPENACC_UPDATE = 14,
    OPENACC_COMPUTE = 16,
    OPENACC_LAUNCH = 18,
    OPENACC_UPLOAD = 20,
    OPENACC_DOWNLOAD = 22,
    OPENACC_WAIT = 24,
};

struct openacc_place {
    int event;
    int valid_bytes;
    int version, device_type;
    int device;
    int thread;
    long async, queue;
    const char *file, *function;
    int line;
};

struct openacc_details {
    int event;
    int valid_bytes;
    int construct, implicit;
    void *tool;
    const char *name; /* of the variable or the kernel */
    size_t amount;    /* bytes, or gangs */
    size_t workers, vector_length;
};

typedef void openacc_callback(const struct openacc_place *place,
                              const struct openacc_details *details, const void *api);
typedef void openacc_register(int event, openacc_callback *callback, int how);
