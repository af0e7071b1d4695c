/* Divides a GPU's time among the *loads* whose power is to be fitted: idleness, and the kernels and
 * transfers by name. Time in which several operations ran is divided equally among them. */
#pragma once

#include "analysis/energy/fit_input.h"
#include "analysis/stats/regression.h"

enum {
    LOAD_IDLE,    /* idle within 2 s of an operation, when the GPU's clocks are still high */
    LOAD_RESTING, /* idle, and further from any operation */
    LOAD_OVERLAP, /* the extra power while several operations run; their loads get the time too */
    LOAD_SMALL,   /* all the names that take too little time to be a load of their own */
    LOAD_FIRST_NAME,
};

/* A load's cumulative seconds, as a piecewise linear function of time. */
struct curve {
    ARRAY(struct knot {
        int64_t time;
        double seconds;
    })
    knots;
    size_t hint; /* the knot at which the last search ended */
};

struct attributed_operation {
    struct gpu_operation operation;
    float seconds;    /* its share of the time for which it ran */
    float overlapped; /* the part of `seconds` in which others ran too */
    uint32_t load;
};

struct time_attribution {
    size_t loads;
    struct curve curves[UNKNOWNS_MAX];
    double seconds[UNKNOWNS_MAX], all_seconds;
    double overlapped[UNKNOWNS_MAX];               /* each load's part of LOAD_OVERLAP */
    ARRAY(struct attributed_operation) operations; /* by start, and clipped to `spans` */
    ARRAY(struct interval) spans;         /* in which both the power and the operations are known */
    ARRAY(struct power_reading) readings; /* within those spans */
};

/* Readings more than `longest_wait` nanoseconds apart have a sampling gap between them, which is
 * left out of `spans`. */
void time_attribution_make(struct time_attribution *times, const struct fit_input *input,
                           int64_t longest_wait);
void time_attribution_free(struct time_attribution *times);

double curve_at(struct curve *curve, int64_t time);
