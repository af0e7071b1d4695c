/* The running summary of one series. Values are in their stored form. */
#pragma once

#include "analysis/cadence.h"
#include "model/samples.h"

struct stats {
    int64_t count;
    int64_t min, max;
    int64_t first, last;
    uint64_t bits; /* every bit that was ever set */

    struct cadence cadence;
    int64_t last_time;
    int64_t covered; /* time between samples, gaps aside */
    double area;     /* twice the integral over that time */
    double sum;
};

struct stats stats_new(struct cadence cadence);
void stats_add(struct stats *stats, const struct samples *samples, size_t column);

/* Weighted by time, by the trapezoid rule. A plain mean if the samples span no time. */
double stats_mean(const struct stats *stats);

/* A sum of what is known. It is NaN only while nothing is. */
double stats_plus(double sum, double more);
