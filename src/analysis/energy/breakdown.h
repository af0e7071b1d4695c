/* Adds up the fits of all GPUs, and makes the energy breakdown. Kernels and transfers are reported
 * as one group if any GPU's fit could not tell them apart. */
#pragma once

#include "analysis/energy/range_energy.h"
#include "analysis/result/result.h"

/* Zero it. */
struct breakdown {
    struct energy_attribution attribution;
    ARRAY(uint32_t) joined; /* a union-find forest of names: each one's parent plus one, or 0 */
    struct row_energy idle;
};

/* Adds one GPU's fit. Its operations must use the whole job's name numbers, which are below
 * `names`. `sampled` says that only some blocks of time were fitted. */
void breakdown_add_fit(struct breakdown *breakdown, int device, const struct power_fit *fit,
                       const struct named_range_node *nodes, size_t names, bool sampled);

/* Completes `attribution`, from the result's event statistics, range works and devices. */
void breakdown_finish(struct breakdown *breakdown, const struct result *result, struct sink *notes);
