/* A power log and a trace that are given together often name no GPU in a way that both share. */
#pragma once

#include "analysis/summary.h"

/* If only one GPU was traced and only one of those sampled can be it, makes them one. The traced
 * device stays in `by_id`, marked as absorbed. */
void pairing_join(struct summary *summary);
