/* What the parts of the NVIDIA sensor share. */
#pragma once

#include <stdatomic.h>

#include "base/memory.h"
#include "sensors/nvml_library.h"
#include "sensors/sensor.h"

/* How a call that has an older counterpart has fared. */
struct nvml_newer_call {
    bool missing; /* it is not worth making again */
    bool worked;
    int failures; /* in a row */
};

/* A GPU, or one of its MIG instances. */
struct nvml_gpu {
    struct registry *registry;
    struct nvml_device *handle;
    int index;
    int id;
    char driver[NVML_TEXT_SIZE];
    char opening[32]; /* that step's name */
    atomic_bool lost, opening_over;
    ARRAY(struct nvml_device *) instances;

    struct nvml_newer_call power, memory, temperature, throttle;
};

/* Takes the status of the newer call. Returns whether the older one should stand in for it. */
bool nvml_falls_back(struct nvml_newer_call *call, enum nvml_status status);

/* Ends a reader's call: reports a lost GPU once, and says whether to call again. */
bool nvml_outcome(struct nvml_gpu *gpu, enum nvml_status status);

void nvml_add_gauges(struct nvml_gpu *gpu);
void nvml_add_instance_gauges(struct nvml_gpu *instance);
void nvml_add_processes(struct nvml_gpu *gpu);

/* These two call the driver. Each takes the GPU. */
void nvml_find_links(void *state);
void nvml_find_xids(void *state);
