#include "doctor/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>

#include "report/prose.h"

void diagnosis_add(struct buffer *out, enum check_status status, const char *subject,
                   const char *format, ...)
{
    static const char *const labels[] = {
        [CHECK_OK] = "ok", [CHECK_FIX] = "FIX", [CHECK_ABSENT] = "-"};
    struct buffer line = {0};
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    buffer_printf(&line, "%s: %s", subject, text);
    prose_add(out, labels[status], &line, PROSE_WIDTH);
    buffer_free(&line);
}
