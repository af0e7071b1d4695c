/* The time series and the timeline in the HTML report's data. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/views/chart_series.h"
#include "analysis/views/track_view.h"
#include "report/json_put.h"

#define HTML_METRICS \
    METRIC_SET(METRIC_POWER, METRIC_UTIL, METRIC_MEM_USED, METRIC_TEMP, METRIC_SM_CLOCK, METRIC_CPU)

/* Adds "readings": each device's HTML_METRICS over `span`, resampled to one grid. */
void html_put_readings(json_object *root, const struct result *result,
                       const struct chart_series *charts, struct interval span);

/* Adds "timeline": each track's slices. Names are cut to `width` characters. */
void html_put_tracks(json_object *root, const struct result *result, struct track_view *tracks,
                     size_t width);
