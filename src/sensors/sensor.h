/* The interface between sensors and the sampler. A sensor finds devices and registers readers for
 * them. It keeps no schedule: the registry's owner calls each reader when it is due, on any thread,
 * but never on two at once. A call may hang forever, so sensors and their state live until the
 * process ends. */
#pragma once

#include <stddef.h>

#include "base/clock.h"
#include "model/device.h"

struct reader {
    const char *name; /* for the message if it hangs */
    /* Adds its values to `out`. Returns false if it should never be called again. */
    bool (*read)(void *state, struct reading *out);
    struct metric_set metrics; /* what it can read; empty if it only reports processes or notes */
    int64_t cost;              /* nanoseconds that a call can take on real hardware */
    int64_t period;            /* shortest useful period in ns; 0 takes it from the metric table */
    void *state;               /* NULL takes the state that add_readers() was given */
};

enum process_list { PROCESSES_COMPUTE, PROCESSES_GRAPHICS, PROCESSES_MPS };

struct process_entry {
    int pid;
    int64_t memory; /* bytes of GPU memory, or UNKNOWN */
};

/* What a sensor reports to. Any thread may call it. */
struct registry {
    /* Returns the device's id, or -1 if it is not wanted. */
    int (*add_device)(struct registry *registry, const struct device *device);
    void (*add_readers)(struct registry *registry, int device, void *state,
                        const struct reader *readers, size_t count);
    /* Queues one call of `find`. Each runs as a separate step, so if one hangs the others still
     * run. */
    void (*discover)(struct registry *registry, const char *name, void (*find)(void *state),
                     void *state);
    /* Reports one complete list of a GPU's processes. `seen` is NULL if the list is unavailable. */
    void (*processes)(struct registry *registry, int device, enum process_list list,
                      const struct process_entry *seen, size_t count);
    /* The registry sets the note's time. The code "sensor-failed" is shown to the user at once. */
    void (*note)(struct registry *registry, const struct note *note);
    /* If not NULL, it is shown every NVIDIA GPU and MIG instance before the first is added. */
    void (*preview)(struct registry *registry, const struct device *device);
    bool wants_links; /* whether to find NVLink peers, which takes some milliseconds */
};

/* Formats a note for the user, and passes it to the registry. `device` may be -1. */
PRINTF_LIKE(4)
void sensor_note(struct registry *registry, int device, const char *code, const char *format, ...);
