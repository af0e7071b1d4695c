/* The summary as JSON. docs/json.md is the contract: keys may be added, never renamed. */
#pragma once

#include "analysis/totals.h"

void report_json(const struct summary *summary, struct tariff tariff, struct buffer *out);
