/* The pass over facts and samples. It fills in result->telemetry, except for what also depends on
 * the events, which finish.c adds later. */
#pragma once

#include "analysis/result/result.h"

struct telemetry;

/* Notes in the input are passed on to `notes`. */
struct telemetry *telemetry_new(struct telemetry_result *out, struct sink *notes);
struct sink *telemetry_sink(struct telemetry *telemetry);

/* No more samples will come: computes each device's energy. The sink still takes notes, losses and
 * processes. */
void telemetry_end_samples(struct telemetry *telemetry);
void telemetry_free(struct telemetry *telemetry);
