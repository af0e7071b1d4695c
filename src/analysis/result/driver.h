/* Whether a Spark job's GPUs wait for its driver. */
#pragma once

#include "analysis/result/result.h"

/* For how many seconds the driver worked while no GPU did, if that is most of such time and much of
 * the job; otherwise 0. */
double driver_seconds_alone(const struct result *result);
