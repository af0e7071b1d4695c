/* What the rules about trends share. */
#pragma once

#include "analysis/rules/rule.h"
#include "base/units.h"

/* Adds a GPU to the finding, with its downtime as lost time, and the energy that it drew then. */
void trend_add_downtime(struct finding *finding, const struct device_result *gpu,
                        const struct downtime *lost);

/* Puts the finding's GPUs in the order of the report's tables, each once. */
void trend_sort_gpus(struct finding *finding);

/* Puts its ranks in order, each once. */
void trend_sort_ranks(struct finding *finding);

/* Appends "GPU 1" or "GPUs 0, 1 and 2" to any text. */
void trend_name_gpus(const struct result *result, const struct finding *of, struct buffer *out);

/* Appends "rank 1" or "ranks 1, 2 and 3". Past eight ranks, it counts the rest. */
void trend_name_ranks(const struct finding *of, struct buffer *out);

/* How long after the job's start a time is. */
struct quantity trend_time_since_start(const struct result *result, int64_t time);

/* A duration that may be too long for nanoseconds. */
struct quantity trend_seconds(double seconds);

struct quantity trend_memory_size(struct memory_size size);
