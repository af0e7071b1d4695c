/* libnvidia-ml, opened at run time. */
#pragma once

#include <stdbool.h>

#include "sensors/nvml_abi.h"

struct nvml_library {
#define X(name, ...) enum nvml_status (*(name))(__VA_ARGS__);
    NVML_FUNCTIONS(X)
#undef X
    const char *(*ErrorString)(enum nvml_status);
    bool wide_processes; /* the _v3 process lists have 32-byte entries */
};

extern struct nvml_library nvml;

/* Calls a function that an older driver may lack: NVML(DeviceGetFanSpeed, handle, &percent) */
#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_FUNCTION)

/* False if the library is not installed. */
bool nvml_library_open(void);

const char *nvml_status_text(enum nvml_status status);

/* Whether the call will fail this way every time. */
bool nvml_status_is_final(enum nvml_status status);

/* Reads one field. Both the call and the entry must have succeeded. */
enum nvml_status nvml_read_field(struct nvml_device *device, enum nvml_field_id id, uint32_t scope,
                                 double *value);
