/* The picture of a job: a panel for each metric, stacked on one time axis. */
#pragma once

#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "report/canvas.h"

/* The metrics whose series chart_draw() needs. */
struct metric_set chart_metrics(void);

/* Appends the picture's file to `out`. Fails if no metric that it draws was measured. */
bool chart_draw(const struct summary *summary, const struct timeline *timeline,
                enum picture_format format, struct buffer *out, struct error *error);
