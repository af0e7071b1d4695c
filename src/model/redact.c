#include "model/redact.h"

#include <string.h>

#include "base/memory.h"
#include "base/secret.h"
#include "base/text.h"

static void mask(bool (*masker)(const char *, struct buffer *), char *text, size_t size)
{
    struct buffer masked = {0};

    if (*text && masker(text, &masked))
        text_copy(text, size, buffer_text(&masked));
    buffer_free(&masked);
}

#define MASK(masker, array) mask(masker, array, sizeof(array))

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct fact fact = *original;

    if (fact.kind == FACT_JOB) {
        MASK(secret_mask_command, fact.job.command);
        MASK(secret_mask_command, fact.job.name); /* LSF names a job after its command. */
    } else if (fact.kind == FACT_PROCESS) {
        /* A process can put its whole command line in its name, and nvidia-smi then shows that. */
        MASK(secret_mask_command, fact.process.name);
        MASK(secret_mask_command, fact.process.command);
    } else if (fact.kind == FACT_TASK) {
        MASK(secret_mask_text, fact.task.name);
    } else if (fact.kind == FACT_NOTE) {
        MASK(secret_mask_text, fact.note.text);
    }
    sink_fact(((struct redactor *)sink)->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct redactor *)sink)->out, samples);
}

/* Only ranges and marks are named by the job as it runs. Compilers name the rest. */
static void take_events(struct sink *sink, const struct events *events)
{
    struct sink *out = ((struct redactor *)sink)->out;
    char **names = (char **)memory_new((events->name_count + 1) * sizeof *names);

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (event_role(event) == ROLE_RANGE || event_role(event) == ROLE_MARK)
            names[event->name] = events->names[event->name];
    }
    for (size_t i = 0; i < events->name_count; i++) {
        struct buffer masked = {0};
        bool secret = names[i] && secret_mask_text(names[i], &masked);
        names[i] = secret ? buffer_text(&masked) : events->names[i];
        if (masked.size > EVENT_NAME_MAX)
            names[i][EVENT_NAME_MAX] = '\0';
    }
    struct events redacted = *events;
    redacted.names = names;
    sink_events(out, &redacted);
    for (size_t i = 0; i < events->name_count; i++) {
        if (names[i] != events->names[i])
            free(names[i]);
    }
    free((void *)names);
}

static void flush(struct sink *sink)
{
    sink_flush(((struct redactor *)sink)->out);
}

/* A reader does not decode what its sink does not take. */
struct redactor redactor_new(struct sink *out)
{
    return (struct redactor){
        {take_fact, out->samples ? take_samples : NULL, out->events ? take_events : NULL, flush},
        out};
}
