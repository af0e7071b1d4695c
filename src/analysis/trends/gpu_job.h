/* One job on one GPU, as samples show it: from its first work until its memory is freed. */
#pragma once

#include "analysis/trends/periodicity.h"
#include "analysis/trends/workload.h"

/* A shorter pause is never a stall. */
#define SHORTEST_STALL 20.0 /* seconds */

struct long_pause {
    struct pause pause;
    struct workload before;
    bool has_shrunk; /* the job gave back part of its memory as it paused */
};

/* Zeroed, it has not begun. */
struct gpu_job {
    struct interval work; /* from its first working sample to its last */
    struct workload workload;
    struct pause_finder pauses; /* in which it did nothing, or spun */
    struct pause_finder dips;   /* in which it did far less than usual */
    bool has_shrunk;            /* in the current pause */
    struct periodicity periodicity;

    /* Of the pauses after which it went on. */
    double longest[3]; /* in seconds, from the longest down */
    int64_t long_count;
    double long_seconds;                  /* in all the long ones */
    ARRAY(struct long_pause) long_pauses; /* the few longest */
};

/* Whether the sample shows that the job has left the GPU. `baseline` is the memory that is in use
 * with no job, in bytes. */
bool gpu_job_has_left(const struct gpu_job *job, const struct gpu_sample *sample, double baseline);

/* An idle sample does not begin a job. */
void gpu_job_take(struct gpu_job *job, const struct gpu_sample *sample, double baseline);

/* The least readings that are plain work, so that one such sample may stand for several. */
struct plain_work {
    double use, watts, memory;
};

/* Fails unless the job is at work, and has been seen for long enough to miss nothing that way. */
bool gpu_job_plain_work(const struct gpu_job *job, struct plain_work *least);

/* Fails if the job is not in a long pause. */
bool gpu_job_current_pause(const struct gpu_job *job, struct long_pause *pause);

/* It has no dips unless it cost enough to tell of. */
struct periodic_stall gpu_job_periodic_stall(const struct gpu_job *job);

/* Leaves it as if zeroed. */
void gpu_job_clear(struct gpu_job *job);
