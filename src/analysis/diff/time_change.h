/* How two jobs' times differ, and by which causes. Times are in nanoseconds. */
#pragma once

#include "analysis/diff/side.h"

/* By how much two runs of one job commonly differ. */
#define RUN_TO_RUN 0.02

/* What is compared: the first of these that both jobs have. */
enum time_basis { BASIS_MEDIAN_STEP, BASIS_TRACED_TIME, BASIS_DURATION };

/* One cause's part of each job, for one GPU. */
struct cause_change {
    enum cause cause;
    double time[SIDES];
    double joules[SIDES]; /* NaN if unknown */
    bool is_noise;        /* the change is small, or this cause varies as much from step to step */
};

static inline double cause_change_time(const struct cause_change *change)
{
    return change->time[AFTER] - change->time[BEFORE];
}

struct time_change {
    enum time_basis basis;
    int64_t time[SIDES];
    struct change relative; /* only of median steps */
    bool is_small;          /* a few percent, as between any two runs */
    bool is_within_spread;  /* not small, but its interval includes 0 */

    /* The rest is zero unless both jobs have traced GPUs. */
    bool causes_are_per_step;          /* of the mean steady step; or of the whole trace */
    ARRAY(struct cause_change) causes; /* the largest change first */
    struct cause_change total;         /* of the causes; its cause is CAUSE_NONE */
};

/* free(causes.at) releases it. */
struct time_change time_change_find(const struct compared_job jobs[SIDES]);

int64_t time_change_measure(const struct summary *job, enum time_basis basis);
