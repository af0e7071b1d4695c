/* Finds the pauses in a GPU's work, one sample at a time. A pause survives stray busy samples:
 * their work fills a leaky bucket, and the pause is over, as of the first of them, once that
 * overflows. */
#pragma once

#include "analysis/result/trends.h"

enum load { LOAD_WORK, LOAD_IDLE, LOAD_SPIN };

/* A reading of utilization, with the latest of the other readings. NaN is unknown. */
struct gpu_sample {
    struct interval span; /* the wait before it, which it stands for; empty after a gap */
    double seconds;       /* of the span */
    int rows;             /* that it stands for; more than 1 only in plain work */
    double use;           /* from 0 to 1 */
    double watts, limit_watts;
    double memory;     /* in bytes */
    double memory_bus; /* how busy, from 0 to 1 */
    double clock;      /* in MHz */
    bool is_throttled;
};

struct pause {
    struct downtime lost;
    int64_t samples; /* 0 if there is no pause */
    /* Sums over the samples in which the GPU spun. */
    int64_t spins;
    double spin_watts, spin_memory_bus;
};

/* Zeroed, it has no pause. */
struct pause_finder {
    struct pause current;
    struct pause clean; /* `current` as it was when the bucket was last empty */
    double bucket;      /* in seconds of work */
};

/* Returns whether a pause has ended, which is then in `ended`. */
bool pause_finder_take(struct pause_finder *finder, const struct gpu_sample *sample, enum load load,
                       struct pause *ended);

static inline bool pause_is_spin(const struct pause *pause)
{
    return 2 * pause->spins > pause->samples;
}
