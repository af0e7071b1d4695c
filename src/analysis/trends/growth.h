/* Tells steady growth from a warm-up that levels off, from a step or two, and from a sawtooth. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { GROWTH_POINTS_MAX = 128 };

struct growth_point {
    double seconds;
    double mean, peak; /* of the readings about that time */
};

struct growth {
    size_t first, last; /* points */
    double rate;        /* per second; 0 if there is no such growth */
};

/* The longest steady growth, by `least` or more, that goes on to the end of the points. */
struct growth growth_find(const struct growth_point *points, size_t count, double least);
