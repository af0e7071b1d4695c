/* Additions that cope with overflow and with unknown values. */
#pragma once

#include <math.h>
#include <stdint.h>

/* Adds an amount that is not negative. The total stops at INT64_MAX. */
static inline void add_saturating(int64_t *total, int64_t more)
{
    if (__builtin_add_overflow(*total, more, total))
        *total = INT64_MAX;
}

/* Adds two amounts, where NaN means unknown. The sum is NaN only if both are. */
static inline double add_known(double sum, double more)
{
    return isnan(sum) ? more : isnan(more) ? sum : sum + more;
}
