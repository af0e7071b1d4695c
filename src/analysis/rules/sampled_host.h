/* What stack samples add to the findings about a GPU that has no trace. */
#pragma once

#include "analysis/rules/rule.h"

/* Appends where the host was while the GPUs were idle, and gives the finding its cause and its fix.
 * Returns false, and does nothing, if the samples do not tell. */
bool sampled_host_explain(const struct rule_context *context, struct finding *finding);
