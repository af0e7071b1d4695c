/* A sink that keeps each GPU's utilization over time, until the job's stack samples are read. A
 * long log goes to TMPDIR. */
#pragma once

#include "analysis/time_log.h"
#include "model/sink.h"

struct utilization_log;

struct utilization_log *utilization_log_new(struct spool *spool);
struct sink *utilization_log_sink(struct utilization_log *log);

/* Each entry's tag is the percentage of the time since the entry before in which the GPU was idle.
 * NULL if its utilization was never read, or the job has no stacks. */
const struct time_log *utilization_log_of(const struct utilization_log *log, int device);

void utilization_log_free(struct utilization_log *log);
