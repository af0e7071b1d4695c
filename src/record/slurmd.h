/* Asks slurmd for its list of this node's GPUs. Only slurmd knows their order, which depends on
 * gres.conf, on the types and counts in slurm.conf, and on what it detects. */
#pragma once

#include "base/buffer.h"

/* Appends what `slurmd -G` prints, and waits up to 10 s for that. `node` may be NULL. Call it
 * before there are threads. */
bool slurmd_print_gres(const char *node, struct buffer *out, struct error *error);
