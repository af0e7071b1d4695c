/* A sink that keeps series for drawing, in bounded memory. When a series grows too long its points
 * are merged, each keeping the least and greatest value that it stands for, so spikes survive. */
#pragma once

#include "analysis/cadence.h"
#include "model/sink.h"

enum { TIMELINE_POINTS_MAX = 1600 };

struct timeline_point {
    int64_t first, last; /* times */
    int64_t min, max;    /* stored values */
    double sum;
    uint32_t count;
    bool after_gap;
};

struct series {
    ARRAY(struct timeline_point) points;
    struct cadence cadence;
    int shift; /* samples share a point when their times agree above this bit */
};

struct timeline;

/* Keeps the given metrics, of GPUs and hosts. */
struct timeline *timeline_new(struct metric_set metrics);
struct sink *timeline_sink(struct timeline *timeline);

/* NULL if there is no such series. */
const struct series *timeline_series(const struct timeline *timeline, int device,
                                     enum metric metric);
void timeline_free(struct timeline *timeline);
