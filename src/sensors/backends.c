#include "sensors/backends.h"

#include "base/memory.h"

static const struct {
    const char *name;
    void (*find)(void *registry);
} backends[] = {
    {"Reading /proc", host_find},
    {"Starting the NVIDIA driver", nvml_find},
    {"Looking for AMD GPUs", amdgpu_find},
    {"Looking for Intel GPUs", intel_find},
    {"Opening RAPL", rapl_find},
    {"Opening Cray's pm_counters", cray_find},
    {"Opening Grace's power meters", grace_find},
};

void backends_start(struct registry *registry)
{
    for (size_t i = 0; i < LENGTH(backends); i++)
        registry->discover(registry, backends[i].name, backends[i].find, registry);
}
