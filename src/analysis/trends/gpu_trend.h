/* One GPU's trends, over all the jobs that follow each other on it. */
#pragma once

#include "analysis/stats/gap_detector.h"
#include "analysis/trends/leak.h"
#include "analysis/trends/suspects.h"
#include "model/samples.h"

struct gpu_trend {
    struct gap_detector gaps; /* in its utilization; set by the owner, as the next is */
    bool is_in_new_run;       /* so that a gap before the next sample ends the job */
    bool has_utilization;
    bool memory_is_percent;
    struct gpu_sample latest;
    double baseline; /* the least memory that was in use with no job, in bytes */

    struct gpu_job job;
    struct leak_finder leak;

    /* Of the jobs that have ended. */
    struct suspects suspects;
    struct periodic_stall periodic; /* the costliest */
    int64_t last_work;              /* of the latest that did any to speak of; or 0 */
};

struct gpu_trend *gpu_trend_new(void);
void gpu_trend_take(struct gpu_trend *gpu, const struct samples *samples);

/* An amount of memory as the input gave it. */
struct memory_size gpu_trend_size(const struct gpu_trend *gpu, double bytes);

void gpu_trend_free(struct gpu_trend *gpu);
