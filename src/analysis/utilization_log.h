/* A sink that keeps each GPU's utilization over time, and the CPU use of each file's processes,
 * until the passes need them. A long log goes to TMPDIR. */
#pragma once

#include "analysis/stats/time_log.h"
#include "model/sink.h"

struct utilization_log;

struct utilization_log *utilization_log_new(struct spool *spool);
struct sink *utilization_log_sink(struct utilization_log *log);

/* Each entry's tag tells of the time since the entry before. For a GPU it is the percentage of that
 * time in which it was idle, and for a job's processes their CPU use in percent of a core. It is
 * TIME_LOG_UNKNOWN before the first reading, and in a gap. NULL if there were no readings. */
const struct time_log *utilization_log_of(const struct utilization_log *log, int device);

void utilization_log_free(struct utilization_log *log);
