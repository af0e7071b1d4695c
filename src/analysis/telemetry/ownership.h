/* Decides which GPUs are the job's and which it shares, and adds a note wherever that is in doubt.
 */
#pragma once

#include "analysis/result/result.h"

void ownership_decide(struct result *result, struct sink *notes);
