/* What a log's reader has to tell the user: notes, lost samples, or why the log is refused. */
#pragma once

#include <stdarg.h>

#include "model/sink.h"

/* Zero it and set `path`. */
struct log_notes {
    const char *path;
    ARRAY(struct note) list;
    int64_t lost;
    bool refused;
    struct error refusal;
};

/* These prefix the text with "FILE:LINE: ". Only the first few notes of each code are kept; with
 * log_notes_add_once(), only the first. */
PRINTF_LIKE(4)
void log_notes_add(struct log_notes *notes, size_t line, const char *code, const char *format, ...);
__attribute__((format(printf, 4, 0))) void log_notes_add_list(struct log_notes *notes, size_t line,
                                                              const char *code, const char *format,
                                                              va_list args);
PRINTF_LIKE(4)
void log_notes_add_once(struct log_notes *notes, size_t line, const char *code, const char *format,
                        ...);

/* Only the first refusal is kept. */
PRINTF_LIKE(3) void log_notes_refuse(struct log_notes *notes, size_t line, const char *cause, ...);

void log_notes_deliver(const struct log_notes *notes, struct sink *sink);
void log_notes_free(struct log_notes *notes);
