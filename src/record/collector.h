/* Collects the job's events. It accepts a connection from the probe in each of the job's processes,
 * and drains that probe's shared memory for as long as the process lives. All of it runs on the
 * recorder's main thread. */
#pragma once

#include "record/injection.h"
#include "record/sampler.h"

struct collector;

struct collector *collector_new(const struct injection *injection, int rank,
                                struct sampler *sampler, struct sink *sink);

/* Starts accepting probes, which queue until then. The sink must already have the job's start. */
void collector_begin(struct collector *collector, int64_t began);

/* A descriptor that becomes readable when a probe connects or its process ends; or -1. */
int collector_descriptor(const struct collector *collector);

/* Accepts new probes, and reads a few chunks from each. Returns the time at which to call it
 * again. */
int64_t collector_work(struct collector *collector);

/* Whether any of the job's processes has started CUDA, with CUPTI at hand. */
bool collector_saw_cuda(const struct collector *collector);

/* The ranks that the probes have reported, by pid. */
const struct map *collector_ranks(const struct collector *collector);

/* Gives the sink all the events so far. */
void collector_flush(struct collector *collector);

/* Drains every probe to its end, and flushes. Call it when the job has ended. */
void collector_finish(struct collector *collector);
