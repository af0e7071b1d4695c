/* Finds the hosts whose readings stop without an orderly end, while another host's go on. */
#pragma once

#include "analysis/result/result.h"
#include "analysis/trends/trend_log.h"

void silence_find(const struct result *result, const struct trend_log *log, struct trends *out);
