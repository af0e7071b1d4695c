/* PCIe and NVLink state and traffic. Where the GPU has NVML's GPU Performance Monitoring (GPM),
 * that gives the traffic without blocking, and also the activity of the SMs and tensor cores. */
#pragma once

#include "sensors/nvml_gpu.h"

/* A discovery step, whose state is the struct nvml_gpu. It calls the driver, so it may hang. */
void nvml_find_links(void *state);
