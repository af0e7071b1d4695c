/* What the parts of the NVIDIA sensor share. */
#pragma once

#include <stdatomic.h>

#include "base/memory.h"
#include "sensors/nvml_library.h"
#include "sensors/sensor.h"

/* A GPU, or one of its MIG instances. */
struct nvml_gpu {
    struct registry *registry;
    struct nvml_device *handle;
    int index;
    int id;
    char driver[NVML_TEXT_SIZE];
    atomic_bool lost;
    ARRAY(struct nvml_device *) instances;

    /* Each is set once the better call has proved to be missing. */
    bool old_power;
    bool old_memory;
    bool old_temperature;
    bool old_throttle;
};

/* Ends a reader's call: reports a lost GPU once, and says whether to call again. */
bool nvml_outcome(struct nvml_gpu *gpu, enum nvml_status status);

void nvml_add_gauges(struct nvml_gpu *gpu);
void nvml_add_instance_gauges(struct nvml_gpu *instance);
void nvml_add_processes(struct nvml_gpu *gpu);

/* These two call the driver. Each takes the GPU. */
void nvml_find_links(void *state);
void nvml_find_xids(void *state);
