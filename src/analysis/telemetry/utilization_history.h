/* Follows one GPU's utilization, clock and throttle reasons through time, for the rules. */
#pragma once

#include "analysis/result/telemetry.h"

/* Start from a zeroed history with `longest_wait` set. */
void utilization_history_add(struct utilization_history *history, const struct samples *samples);
