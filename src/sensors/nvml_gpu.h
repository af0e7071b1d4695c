/* An NVIDIA GPU's state and error handling, which all of its readers share. */
#pragma once

#include <stdatomic.h>

#include "base/memory.h"
#include "sensors/nvml_library.h"
#include "sensors/sensor.h"

/* The history of a newer NVML call that has an older equivalent to fall back on. */
struct nvml_newer_call {
    bool missing; /* the driver lacks it */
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
    char opening[32]; /* the name of the discovery step that opens it */
    atomic_bool lost, open_finished;
    ARRAY(struct nvml_device *) instances;

    struct nvml_newer_call power, memory, temperature, throttle;
};

/* Records the status of the newer call. Returns whether to make the older call in its place. */
bool nvml_gpu_should_fall_back(struct nvml_newer_call *call, enum nvml_status status);

/* Handles the status of a reader's call, and notes a lost GPU once. Returns whether the reader
 * should be called again. */
bool nvml_gpu_check_status(struct nvml_gpu *gpu, enum nvml_status status);
