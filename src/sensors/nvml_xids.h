/* Xid events: the driver's reports of a fault in a program, the driver or the card. */
#pragma once

#include "sensors/nvml_gpu.h"

/* A discovery step, whose state is the struct nvml_gpu. It calls the driver, so it may hang. */
void nvml_find_xids(void *state);
