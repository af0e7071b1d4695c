/* The parts of the report's data. Each adds the key that it is named after, and web/report/data.ts
 * declares their forms. Names are cut to `width` characters. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/views/chart_series.h"
#include "analysis/views/track_view.h"
#include "report/html/page.h"

#define HTML_METRICS \
    METRIC_SET(METRIC_POWER, METRIC_UTIL, METRIC_MEM_USED, METRIC_TEMP, METRIC_SM_CLOCK, METRIC_CPU)

/* What the text opens with, and the places behind each cause. */
void html_put_answer(json_object *root, const struct result *result);

/* Each device's HTML_METRICS over `span`, resampled to one grid. */
void html_put_readings(json_object *root, const struct result *result,
                       const struct chart_series *charts, struct interval span);

/* Each track's slices. */
void html_put_timeline(json_object *root, const char *key, const struct result *result,
                       struct track_view *tracks, size_t width);

/* Each traced GPU's causes over `span`, in about `limit` segments in all. */
void html_put_strips(json_object *root, const struct result *result, struct interval span,
                     size_t limit);

/* Each rank's GPU, and what became of it in a hang. */
void html_put_ranks(json_object *root, const struct result *result);

void html_put_flame_graph(json_object *root, const struct call_paths *paths, size_t width);
void html_put_roofline(json_object *root, const struct result *result);
