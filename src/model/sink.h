/* The one interface between a producer (the recorder, a reader, an importer) and whatever uses
 * its data (a writer, the analysis).
 *
 * A producer promises that the job fact comes first, that a device comes before its samples,
 * processes and events, and that each device's values of one metric are in time order. Events may
 * come in any order. What a sink is given is valid only during the call. A sink cannot fail: one
 * that writes keeps its error for its owner. */
#pragma once

#include "base/error.h"
#include "model/event.h"
#include "model/fact.h"
#include "model/samples.h"

/* An implementation embeds this as its first member. A callback that it does not need is NULL. */
struct sink {
    void (*fact)(struct sink *sink, const struct fact *fact);
    void (*samples)(struct sink *sink, const struct samples *samples);
    void (*events)(struct sink *sink, const struct events *events);
    /* Each device's series have now been delivered up to about the same time. */
    void (*flush)(struct sink *sink);
};

void sink_fact(struct sink *sink, const struct fact *fact);
void sink_samples(struct sink *sink, const struct samples *samples);
void sink_events(struct sink *sink, const struct events *events);
void sink_flush(struct sink *sink);

void sink_job(struct sink *sink, const struct job *job);
void sink_device(struct sink *sink, const struct device *device);
void sink_loss(struct sink *sink, struct loss loss);

/* A note about the file as a whole. */
PRINTF_LIKE(3) void sink_note(struct sink *sink, const char *code, const char *format, ...);

/* Passes everything to two sinks. */
struct tee {
    struct sink sink;
    struct sink *first;
    struct sink *second;
};

struct tee sink_tee(struct sink *first, struct sink *second);
