/* The readings of an NVIDIA GPU that are one call each. */
#pragma once

#include "sensors/nvml_gpu.h"

/* Adds a whole GPU's readers. */
void nvml_add_gauges(struct nvml_gpu *gpu);

/* Adds the one reader that a MIG instance has, for its memory. */
void nvml_add_instance_gauges(struct nvml_gpu *instance);
