#include "import/logs/log_notes.h"

#include <stdio.h>

#include "base/text.h"

enum { PROBLEMS_QUOTED = 3 };

static size_t count_alike(const struct log_notes *notes, const char *code)
{
    size_t alike = 0;

    FOR_EACH(note, notes->list)
        alike += text_equal(note->code, code);
    return alike;
}

void log_notes_add_list(struct log_notes *notes, size_t line, const char *code, const char *format,
                        va_list args)
{
    if (count_alike(notes, code) >= PROBLEMS_QUOTED)
        return;
    struct note note = fact_new(FACT_NOTE).note;
    char text[sizeof note.text];

    vsnprintf(text, sizeof text, format, args);
    TEXT_COPY(note.code, code);
    TEXT_FORMAT(note.text, "%s:%zu: %s", notes->path, line, text);
    ARRAY_PUSH(notes->list, note);
}

void log_notes_add(struct log_notes *notes, size_t line, const char *code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_notes_add_list(notes, line, code, format, args);
    va_end(args);
}

void log_notes_add_once(struct log_notes *notes, size_t line, const char *code, const char *format,
                        ...)
{
    va_list args;

    va_start(args, format);
    if (count_alike(notes, code) == 0)
        log_notes_add_list(notes, line, code, format, args);
    va_end(args);
}

void log_notes_refuse(struct log_notes *notes, size_t line, const char *cause, ...)
{
    char text[sizeof notes->refusal.message];
    va_list args;

    va_start(args, cause);
    vsnprintf(text, sizeof text, cause, args);
    va_end(args);
    if (!notes->refused)
        error_set(&notes->refusal, "%s:%zu: %s", notes->path, line, text);
    notes->refused = true;
}

void log_notes_deliver(const struct log_notes *notes, struct sink *sink)
{
    FOR_EACH(note, notes->list)
        sink_fact(sink, &(struct fact){.kind = FACT_NOTE, .note = *note});
    sink_loss(sink, (struct loss){.samples = notes->lost});
}

void log_notes_free(struct log_notes *notes)
{
    free(notes->list.at);
}
