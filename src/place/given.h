/* Which GPUs the environment gives to the job. */
#pragma once

#include <stddef.h>

#include "model/fact.h"

/* Sets `given` on each GPU, from CUDA_VISIBLE_DEVICES, its AMD and Intel equivalents, or Slurm's
 * variables. A device's id must be its place in the array. An index is only believed where it can
 * be told which GPU the runtime means by it. `environment` is another process's, or NULL. */
void given_mark(struct device *devices, size_t count, const struct buffer *environment);

/* Sets each GPU's number in its runtime, or -1 if it is hidden. False if an index had to be
 * doubted. */
bool given_positions(struct device *devices, size_t count, int *positions);

/* As given_mark(), for one GPU, before the others are known. It errs towards yes. */
bool given_perhaps(const struct device *gpu);
