/* A file that counts microjoules, read as an energy counter and, by differencing, as power. */
#pragma once

#include "sensors/sensor.h"

/* Takes over `fd`. The file wraps to 0 past `range` microjoules; NaN if it is not known to. */
void counter_add(struct registry *registry, int device, int fd, double range, int64_t period);
