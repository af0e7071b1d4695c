/* Finds whom the ranks' GPUs wait for. An NCCL call only queues its work, so no call need be open:
 * a rank waits for those that have queued fewer calls than it has, or different ones. */
#pragma once

#include "analysis/hangs/standstill.h"

/* Adds those edges for each rank that has long been quiet, and makes it STANDING_WAITING. */
void nccl_waits_add(struct standstill *standstill);
