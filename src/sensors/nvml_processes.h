/* Which processes are on an NVIDIA GPU. */
#pragma once

#include "sensors/nvml_gpu.h"

/* Adds a reader for each of the driver's process lists. Call it once `instances` is complete. */
void nvml_add_processes(struct nvml_gpu *gpu);
