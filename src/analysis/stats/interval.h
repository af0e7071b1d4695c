/* A span of time, in nanoseconds. */
#pragma once

#include <stdint.h>

struct interval {
    int64_t start, end;
};

/* For qsort(). */
static inline int interval_compare_starts(const void *a, const void *b)
{
    const struct interval *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}
