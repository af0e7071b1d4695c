#include "sensors/nvml_gpu.h"

enum { FAILURES_MAX = 3 };

bool nvml_gpu_check_status(struct nvml_gpu *gpu, enum nvml_status status)
{
    if (status == NVML_GPU_LOST && !atomic_exchange(&gpu->lost, true))
        sensor_note(gpu->registry, gpu->id, "gpu-lost",
                    "GPU %d was lost: the driver can no longer reach it.", gpu->index);
    return !nvml_status_is_final(status);
}

/* Under gVisor and in some containers, a newer call fails every time, and not as "unsupported". The
 * older ones measure slightly different things, so a passing failure does not change over. */
bool nvml_gpu_should_fall_back(struct nvml_newer_call *call, enum nvml_status status)
{
    call->missing |= nvml_status_is_final(status) || status == NVML_NOT_FOUND;
    call->worked |= status == NVML_OK;
    call->failures = status == NVML_OK ? 0 : MIN(call->failures + 1, FAILURES_MAX);
    return status != NVML_OK && status != NVML_GPU_LOST &&
           (call->missing || !call->worked || call->failures == FAILURES_MAX);
}
