/* The energy of the GPU operations under each range. Where a range has the GPU nearly to itself for
 * much longer than the sensor's window, it gets the energy that was measured then, less the idle
 * moments. Elsewhere it gets its operations' fitted power. */
#pragma once

#include "analysis/energy/power_fit.h"

/* A node of a unit's range tree, with the names that the whole job uses. Node 0 is the root. */
struct named_range_node {
    uint32_t parent;
    uint32_t name, folded;
};

/* Adds one GPU's energy to `by_name`, which has `names` elements. */
void range_energy_add(const struct power_fit *fit, const struct named_range_node *nodes,
                      struct row_energy *by_name, size_t names);
