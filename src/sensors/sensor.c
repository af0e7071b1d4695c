#include "sensors/sensor.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

static const struct {
    const char *name;
    void (*find)(void *registry);
} sources[] = {
    {"Reading /proc", host_find},
    {"Starting the NVIDIA driver", nvml_find},
    {"Looking for AMD GPUs", amdgpu_find},
    {"Looking for Intel GPUs", intel_find},
    {"Opening RAPL", rapl_find},
    {"Opening Cray's pm_counters", cray_find},
    {"Opening Grace's power meters", grace_find},
};

void sensors_start(struct registry *registry)
{
    for (size_t i = 0; i < LENGTH(sources); i++)
        registry->discover(registry, sources[i].name, sources[i].find, registry);
}

void sensor_note(struct registry *registry, int device, const char *code, const char *format, ...)
{
    struct note note = fact_new(FACT_NOTE).note;
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    note.device = device;
    TEXT_COPY(note.code, code);
    TEXT_COPY(note.text, text);
    registry->note(registry, &note);
}
