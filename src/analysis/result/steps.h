/* A job's steps: the iterations of its main loop. Times are in nanoseconds. */
#pragma once

#include "analysis/result/account.h"
#include "analysis/stats/estimate.h"

enum step_source { STEPS_NONE, STEPS_ANNOTATED, STEPS_DETECTED };

/* How a job's steps were found. */
struct step_origin {
    enum step_source source;
    char *marker;      /* the name of the range that is a step, or of the kernel that begins one */
    bool is_projected; /* they are timed on the GPU, since the host runs ahead of it */
};

/* Some of a job's steps, for another analysis of just their time. */
struct step_selection {
    struct step_origin origin;
    int64_t first; /* its number */
    ARRAY(struct interval) spans;
};

void step_selection_free(struct step_selection *selection);

/* How to find steps. Zero is the default. */
struct step_options {
    const char *range; /* the name of the ranges that are steps */
    /* The steps to select, counted from 1. The last may be past the job's. */
    int64_t select_first, select_last;
    bool has_warm_up; /* the first steps may be warm-up, though the job is a snapshot */
    const struct step_selection *given; /* if not NULL, these are the steps */
};

/* A step that is neither warm-up nor a stub is *steady*. */
struct step {
    int64_t number; /* from 1 */
    struct interval span;
    bool is_warm_up;
    bool is_stub; /* the last step, which ended almost at once, as when a profiler stopped in it */
    bool is_slow; /* a steady step that took unusually long */
    struct account account; /* of all the traced GPUs */
};

static inline bool step_is_steady(const struct step *step)
{
    return !step->is_warm_up && !step->is_stub;
}

enum { STEPS_LISTED_MAX = 1000 };

/* How the slowest steady step differs from the mean of the others. */
struct slow_step {
    struct step step;     /* its number is 0 if no step is slow */
    enum cause cause;     /* that grew most */
    int64_t excess;       /* of that cause, for one GPU */
    struct places places; /* where the host was in that step, if the cause is the host's */
};

struct steps {
    struct step_origin origin;
    int64_t count, warm_up_count, steady_count, slow_count;
    bool ends_in_stub;

    /* Of the steady steps; 0 if there are none. */
    int64_t median, min, max, deviation, steady_time;
    double median_error; /* its standard error, as in struct estimate */

    ARRAY(struct step) list; /* the first STEPS_LISTED_MAX */
    struct slow_step slowest;
    int64_t slow_launch; /* the longest that a kernel's first launch took in start-up, or 0 */

    /* The span that advice is about. It begins after start-up and warm-up, and ends with the last
     * steady step, unless much follows that. Even a trace with no steps has one. It is empty if
     * there is little but warm-up. */
    struct interval judged;

    struct step_selection selection; /* that struct step_options asks for */
};

void steps_free(struct steps *steps);
