#include "model/sink.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void sink_fact(struct sink *sink, const struct fact *fact)
{
    if (sink->fact)
        sink->fact(sink, fact);
}

void sink_samples(struct sink *sink, const struct samples *samples)
{
    if (sink->samples && samples->rows > 0)
        sink->samples(sink, samples);
}

void sink_events(struct sink *sink, const struct events *events)
{
    if (sink->events && events->count > 0)
        sink->events(sink, events);
}

void sink_flush(struct sink *sink)
{
    if (sink->flush)
        sink->flush(sink);
}

void sink_job(struct sink *sink, const struct job *job)
{
    sink_fact(sink, &(struct fact){.kind = FACT_JOB, .job = *job});
}

void sink_device(struct sink *sink, const struct device *device)
{
    sink_fact(sink, &(struct fact){.kind = FACT_DEVICE, .device = *device});
}

void sink_loss(struct sink *sink, struct loss loss)
{
    if (loss.samples || loss.events || loss.blocks)
        sink_fact(sink, &(struct fact){.kind = FACT_LOSS, .loss = loss});
}

void sink_note(struct sink *sink, const char *code, const char *format, ...)
{
    struct fact fact = fact_new(FACT_NOTE);
    char text[2 * sizeof fact.note.text];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    TEXT_COPY(fact.note.code, code);
    TEXT_COPY(fact.note.text, text);
    sink_fact(sink, &fact);
}

static void tee_fact(struct sink *sink, const struct fact *fact)
{
    struct tee *tee = (struct tee *)sink;
    sink_fact(tee->first, fact);
    sink_fact(tee->second, fact);
}

static void tee_samples(struct sink *sink, const struct samples *samples)
{
    struct tee *tee = (struct tee *)sink;
    sink_samples(tee->first, samples);
    sink_samples(tee->second, samples);
}

static void tee_events(struct sink *sink, const struct events *events)
{
    struct tee *tee = (struct tee *)sink;
    sink_events(tee->first, events);
    sink_events(tee->second, events);
}

static void tee_flush(struct sink *sink)
{
    struct tee *tee = (struct tee *)sink;
    sink_flush(tee->first);
    sink_flush(tee->second);
}

struct tee sink_tee(struct sink *first, struct sink *second)
{
    return (struct tee){{tee_fact, tee_samples, tee_events, tee_flush}, first, second};
}
