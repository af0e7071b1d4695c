#include "sensors/nvml_library.h"

#include <dlfcn.h>
#include <stddef.h>

struct nvml_library nvml;

bool nvml_library_open(void)
{
    /* Never the unversioned name: that is often the toolkit's stub, which prints to stdout. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        library = dlopen("/usr/lib/wsl/lib/libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        return false;

#define X(name, ...) *(void **)&nvml.name = dlsym(library, "nvml" #name);
    NVML_FUNCTIONS(X)
    X(ErrorString, enum nvml_status)
#undef X

    /* Early R535 drivers widened the entries without renaming the calls. */
    nvml.wide_processes = dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
                          !dlsym(library, "nvmlDeviceGetRunningProcessDetailList");
    return true;
}

const char *nvml_status_text(enum nvml_status status)
{
    const char *text = nvml.ErrorString ? nvml.ErrorString(status) : NULL;
    return text ? text : "unknown error";
}

bool nvml_status_is_final(enum nvml_status status)
{
    return status == NVML_BAD_ARGUMENT || status == NVML_UNSUPPORTED || status == NVML_DENIED ||
           status == NVML_NO_FUNCTION || status == NVML_BAD_VERSION || status == NVML_WITHDRAWN;
}

enum nvml_status nvml_read_field(struct nvml_device *device, enum nvml_field_id id, uint32_t scope,
                                 double *value)
{
    struct nvml_field field = {.id = id, .scope = scope, .status = NVML_UNSUPPORTED};
    enum nvml_status status = NVML(DeviceGetFieldValues, device, 1, &field);

    if (status != NVML_OK || field.status != NVML_OK)
        return status != NVML_OK ? status : field.status;
    switch (field.type) {
    case NVML_DOUBLE:
        *value = field.value.real;
        return NVML_OK;
    case NVML_U16:
        *value = field.value.u16;
        return NVML_OK;
    case NVML_I32:
        *value = field.value.i32;
        return NVML_OK;
    case NVML_U32:
        *value = field.value.u32;
        return NVML_OK;
    case NVML_I64:
        *value = (double)field.value.i64;
        return NVML_OK;
    case NVML_ULONG:
    case NVML_U64:
        *value = (double)field.value.u64;
        return NVML_OK;
    default:
        return NVML_UNSUPPORTED;
    }
}
