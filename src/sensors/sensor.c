#include "sensors/sensor.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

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
