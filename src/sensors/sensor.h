/* A sensor finds devices and says how to read them. It keeps no schedule: the registry's owner
 * calls each reader when it is due, on some thread, but never twice at once. A call may hang for
 * good, so sensors and their state live until the process ends. */
#pragma once

#include <stddef.h>

#include "base/clock.h"
#include "model/device.h"

struct reader {
    const char *name; /* for the message if it hangs */
    /* Adds what it could read. Returns false if it is never worth calling again. */
    bool (*read)(void *state, struct reading *out);
    struct metric_set metrics; /* what it can read; none if it only tells the registry things */
    int64_t cost;              /* how long a call can take on real hardware */
    int64_t period;            /* the shortest useful one; 0 takes it from the metric table */
    void *state;               /* NULL takes the state that add_readers() was given */
};

enum process_list { PROCESSES_COMPUTE, PROCESSES_GRAPHICS, PROCESSES_MPS };

struct sighting {
    int pid;
    int64_t memory;
};

/* What a sensor reports to. Any thread may call it. */
struct registry {
    /* Returns the device's id, or -1 if it is not wanted. */
    int (*add_device)(struct registry *registry, const struct device *device);
    void (*add_readers)(struct registry *registry, int device, void *state,
                        const struct reader *readers, size_t count);
    /* Has `find` called once, by itself, so that if it hangs nothing else is lost. */
    void (*discover)(struct registry *registry, const char *name, void (*find)(void *state),
                     void *state);
    /* Gives one whole list of a GPU's processes. NULL says that it cannot be had. */
    void (*processes)(struct registry *registry, int device, enum process_list list,
                      const struct sighting *seen, size_t count);
    /* The registry sets the note's time. The code "sensor-failed" is shown to the user at once. */
    void (*note)(struct registry *registry, const struct note *note);
    bool wants_links; /* which take some milliseconds to find */
};

/* Asks the registry to discover every source: GPUs in the order NVIDIA, AMD, Intel. */
void sensors_start(struct registry *registry);

/* Gives the registry a note. `device` may be -1. */
PRINTF_LIKE(4)
void sensor_note(struct registry *registry, int device, const char *code, const char *format, ...);

/* The sources. Each takes the registry. */
void host_find(void *registry);
void nvml_find(void *registry);
void amdgpu_find(void *registry);
void intel_find(void *registry);
void rapl_find(void *registry);
void cray_find(void *registry);
void grace_find(void *registry);
