/* Copies what the result says of each rank in a hang. */
#pragma once

#include "analysis/hangs/standstill.h"
#include "analysis/result/hang.h"

/* `reason` is NULL for a rank that does not wait. */
struct hung_rank hung_rank_describe(struct hang *hang, const struct standing_rank *rank,
                                    const struct reason *reason);

/* Makes the hang's groups from its ranks. */
void hung_ranks_fold(struct hang *hang);
