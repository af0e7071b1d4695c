/* The stacks of the ranks in a hang. Ranks that have the same stack share an entry. */
#pragma once

#include <json.h>

#include "analysis/result/hang.h"

/* Appends a line for each of the first few groups, the culprits' first, from column `margin`. A
 * culprit's stack may run on to further lines. */
void rank_stacks_add_text(const struct hang *hang, size_t margin, size_t width, struct buffer *out);

json_object *rank_stacks_json(const struct hang *hang);
