/* Decides which GPUs are the job's, and adds a note wherever that is in doubt. */
#pragma once

#include "analysis/summary.h"

void ownership_decide(struct summary *summary);
