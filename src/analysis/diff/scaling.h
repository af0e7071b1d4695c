/* How a job's time changed with its number of GPUs, and what kept it from falling in proportion.
 * docs/comparing.md gives the method. Times are in nanoseconds. */
#pragma once

#include "analysis/diff/time_change.h"

/* What one GPU's time went in: id, name in JSON, and words. */
/* clang-format off */
#define SCALING_PART_TABLE(X) \
    X(WORK,          "work",          "work") \
    X(NO_GPU_BUSY,   "no-gpu-busy",   "no GPU working") \
    X(IMBALANCE,     "imbalance",     "imbalance") \
    X(COMMUNICATION, "communication", "communication") \
    X(WAITING,       "waiting",       "waiting")

#define SCALING_PART_ID(id, ...) SCALING_##id,
enum scaling_part_kind { SCALING_PART_TABLE(SCALING_PART_ID) SCALING_PARTS };
/* clang-format on */

struct scaling_part {
    enum scaling_part_kind kind;
    double time[SIDES];
    double lost; /* in the larger job, beyond the smaller's time divided among its GPUs */
};

struct scaling {
    bool is_known; /* both jobs had GPUs, and not as many, and all their ranks are there */
    int gpus[SIDES];
    enum side larger; /* the job with more GPUs */
    enum time_basis basis;
    int64_t time[SIDES];
    double speedup, efficiency;

    /* These are NaN, or 0, if the jobs do not show them. */
    double no_gpu_busy;     /* the share of the larger job's time */
    double weak_efficiency; /* if each GPU did about as much work as before */
    double driver_seconds;  /* of the larger job: see result/driver.h */
    size_t part_count;
    struct scaling_part parts[SCALING_PARTS]; /* the one that lost most first */
};

struct scaling scaling_find(const struct compared_job jobs[SIDES],
                            const struct time_change *change);

const char *scaling_part_name(enum scaling_part_kind kind);
const char *scaling_part_words(enum scaling_part_kind kind);
