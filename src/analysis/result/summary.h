/* The few figures by which jobs are listed and compared. They come from a result, or from its JSON.
 * Times are in nanoseconds, and a double that is not known is NaN. */
#pragma once

#include "analysis/result/result.h"

struct summary {
    int64_t duration;
    int64_t traced_time; /* -1 if the job has no events */
    int exit_code;       /* of the rank that failed first, or 0; -1 if no command was seen to end */
    bool complete;
    bool lacks_ranks; /* so the figures of its GPUs are of only some */

    int gpus;
    double gpu_seconds, idle_gpu_seconds;
    double busy_percent;

    double joules;        /* of the job's GPUs */
    double shared_joules; /* the part of that from GPUs that others used too */
    int64_t energy_gaps;  /* as `longest_gaps` in struct energy_totals */
    bool lacks_a_gpu;     /* the energy of some GPU is not known */

    int64_t step_count; /* without a stub at the end */
    struct estimate step_time, step_joules;
};

struct summary summary_of(const struct result *result);

/* The GPUs' energy for one of `count` units of work; NaN unless all of the energy is known. */
double summary_joules_each(const struct result *result, double count);

/* Whether `joules` leaves out a rank, a GPU, or over a hundredth of a GPU's time. */
bool summary_energy_is_partial(const struct summary *summary);
