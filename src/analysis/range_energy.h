/* The energy of the GPU work under each range. Where a range has the GPU nearly to itself for much
 * longer than the sensor takes, it gets what was measured then, less the idle moments. Elsewhere it
 * gets its kernels' fitted power. */
#pragma once

#include "analysis/launches.h"
#include "analysis/power_fit.h"

/* Adds one GPU's part to the rows, which must still be in the order of their numbers. */
void range_energy_add(const struct power_fit *fit, const struct launches *launches,
                      struct ledger *ledger, bool folded);
