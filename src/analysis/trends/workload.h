/* What a job's work on a GPU looks like in its samples, and how spinning differs from that. */
#pragma once

#include <math.h>

#include "analysis/trends/pause.h"

struct mean {
    double sum, count;
};

/* Of the samples in which the job worked. Zeroed, there are none. */
struct workload {
    double seconds, busy_seconds;
    struct mean use, watts, memory_bus, clock;
    double limit_watts;
    double memory; /* that it had of late, in bytes; 0 if unknown */
};

/* How much a busy GPU looks like one whose kernel only waits, as for a peer. */
enum spin { SPIN_NONE, SPIN_POSSIBLE, SPIN_LIKELY, SPIN_CLEAR };

void workload_add(struct workload *workload, const struct gpu_sample *sample);

/* Whether there was enough work to compare anything with. */
bool workload_is_known(const struct workload *workload);

/* `pause` is the one that the sample would continue. */
enum spin workload_spin_of_sample(const struct workload *workload, const struct gpu_sample *sample,
                                  const struct pause *pause);

/* A GPU that draws as much is not spinning. NaN if unknown. */
double workload_least_working_watts(const struct workload *workload);

/* Of the pause's spinning samples, of which it must have some. */
enum spin workload_spin_of_pause(const struct workload *workload, const struct pause *pause);

/* NaN if it has no values. */
static inline double mean_of(struct mean mean)
{
    return mean.count > 0 ? mean.sum / mean.count : NAN;
}
