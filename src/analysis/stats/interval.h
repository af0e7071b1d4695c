/* A span of time, in nanoseconds. */
#pragma once

#include <stdint.h>

struct interval {
    int64_t start, end;
};
