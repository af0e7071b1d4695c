/* The picture of a job: a panel for each metric, stacked on one time axis. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/views/chart_series.h"
#include "report/canvas.h"

/* The metrics whose series chart_draw() needs. */
struct metric_set chart_metrics(void);

/* Appends the picture's file to `out`. Fails if no metric that it draws was measured. */
bool chart_draw(const struct result *result, const struct chart_series *charts,
                enum picture_format format, struct buffer *out, struct error *error);
