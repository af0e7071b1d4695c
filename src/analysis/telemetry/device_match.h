/* Matches the GPU of a power log with the GPU of a trace. When the two files are given together,
 * they often share no UUID or PCI address by which the merger could have done so. */
#pragma once

#include "analysis/result/result.h"

/* If only one GPU was traced, and only one of the sampled GPUs can be the same one, the sampled GPU
 * takes the traced GPU's id as its `traced_id`. The traced GPU is marked as merged. */
void device_match(struct result *result, struct sink *notes);
