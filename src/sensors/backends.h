/* The table of sensor back ends. */
#pragma once

#include "sensors/sensor.h"

/* Queues every back end's discovery with the registry. GPUs come in the order NVIDIA, AMD, Intel.
 */
void backends_start(struct registry *registry);

/* Each back end's discovery function, which takes the struct registry. */
void host_find(void *registry);
void nvml_find(void *registry);
void amdgpu_find(void *registry);
void intel_find(void *registry);
void rapl_find(void *registry);
void cray_find(void *registry);
void grace_find(void *registry);
