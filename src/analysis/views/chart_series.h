/* A sink that keeps time series for charts, in bounded memory. When a series grows too long,
 * neighbouring points are merged. Each keeps the least and the greatest value that it stands for,
 * so spikes survive. */
#pragma once

#include "analysis/stats/gap_detector.h"
#include "model/sink.h"

enum { SERIES_POINTS_MAX = 1600 };

struct series_point {
    int64_t first, last; /* times */
    int64_t min, max;    /* stored values */
    double sum;
    uint32_t count;
    bool after_gap;
};

struct series {
    ARRAY(struct series_point) points;
    struct gap_detector gap_detector;
    int shift; /* samples share a point when their times agree above this bit */
};

struct chart_series;

/* Keeps the given metrics, of GPUs and hosts. */
struct chart_series *chart_series_new(struct metric_set metrics);
struct sink *chart_series_sink(struct chart_series *charts);

/* NULL if there is no such series. */
const struct series *chart_series_find(const struct chart_series *charts, int device,
                                       enum metric metric);
void chart_series_free(struct chart_series *charts);
