#include "model/metric.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

const struct metric_info metric_table[METRIC_COUNT] = {
#define STORED(value, decimals) (int64_t)((value)*1e##decimals)
#define X(id, name, label, unit, decimals, least, most, kind, period_ms, prometheus) \
    {name,                                                                           \
     label,                                                                          \
     unit,                                                                           \
     decimals,                                                                       \
     STORED(least, decimals),                                                        \
     STORED(most, decimals),                                                         \
     KIND_##kind,                                                                    \
     (period_ms)*MILLISECOND,                                                        \
     prometheus},
    METRIC_TABLE(X)
#undef X
};

static const double powers_of_ten[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};

enum metric metric_named(const char *name)
{
    enum metric metric = 0;
    while (metric < METRIC_COUNT && !text_equal(metric_table[metric].name, name))
        metric++;
    return metric;
}

int64_t metric_store(enum metric metric, double in_units)
{
    double stored = in_units * powers_of_ten[metric_table[metric].decimals];
    return fabs(stored) < 9e18 ? (int64_t)(stored + copysign(0.5, stored)) : UNKNOWN;
}

double metric_in_units(enum metric metric, double stored)
{
    return stored / powers_of_ten[metric_table[metric].decimals];
}
