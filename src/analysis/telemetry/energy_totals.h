/* Adds up the devices' energy. It never adds a part to a whole that contains it, and keeps the
 * job's own energy apart from what is shared or the host's. */
#pragma once

#include "analysis/result/result.h"

/* Sets result->telemetry.energy, and adds a note for each figure that is in doubt. */
void energy_totals_add_up(struct result *result, struct sink *notes);
