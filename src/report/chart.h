/* The picture of a job: stacked panels on one time axis. */
#pragma once

#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "report/canvas.h"

/* What the timeline must keep. */
struct metric_set chart_metrics(void);

bool chart_draw(const struct summary *summary, const struct timeline *timeline,
                enum picture_format format, struct buffer *out, struct error *error);
