/* Checks the driver, the GPUs' readings and the other power meters, by sampling them for a second.
 */
#pragma once

#include "base/buffer.h"

/* Appends a line for each check. The sampler's threads stay until the process ends. */
void sensor_checks_run(struct buffer *out);
