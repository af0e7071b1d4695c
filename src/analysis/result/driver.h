/* Whether a Spark job's GPUs wait for its driver. */
#pragma once

#include "analysis/result/result.h"

/* For how many seconds the driver worked while no GPU did, if that is much of such time and of
 * the job; otherwise 0. */
double driver_seconds_alone(const struct result *result);

/* Words that follow "No GPU worked for some of the time, ". A driver that sleeps does not work. */
const char *driver_words(const struct result *result);
