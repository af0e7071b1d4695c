/* PCIe and NVLink state and traffic. GPM, where there is one, gives the traffic without blocking,
 * and what the SMs and tensor cores are doing besides. */
#pragma once

#include "sensors/nvml_gpu.h"

/* A discovery step, whose state is the struct nvml_gpu. It calls the driver, so it may hang. */
void nvml_find_links(void *state);
