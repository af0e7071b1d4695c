/* Writes one GPU's samples in the text format of HWEnergyTracer.jl. */
#pragma once

#include "base/output.h"
#include "model/sink.h"

/* A sink that ignores every device but `gpu`. The output must outlive the sink. */
struct sink *power_trace_new(struct output *output, const struct device *gpu, int64_t interval);

/* Writes the rows that are left. */
void power_trace_end(struct sink *trace);

/* After power_trace_end(): fills in total_energy, unless `joules` is NaN or the output is a pipe,
 * and frees the writer. */
void power_trace_close(struct sink *trace, double joules);
