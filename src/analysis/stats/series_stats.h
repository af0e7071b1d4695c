/* The running statistics of one metric of one device. Values are in their stored form. */
#pragma once

#include "analysis/stats/gap_detector.h"
#include "model/samples.h"

struct series_stats {
    int64_t count;
    int64_t min, max;
    int64_t first, last;
    uint64_t bits; /* every bit that was ever set */

    struct gap_detector gap_detector;
    int64_t last_time;
    int64_t covered; /* the time between samples, without the gaps */
    double area;     /* twice the integral over that time */
    double sum;
};

struct series_stats series_stats_new(struct gap_detector gap_detector);
void series_stats_add(struct series_stats *stats, const struct samples *samples, size_t column);

/* Weighted by time, by the trapezoid rule. A plain mean if the samples span no time. */
double series_stats_mean(const struct series_stats *stats);
