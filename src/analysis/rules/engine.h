/* Evaluates a table of rules: each cause before its symptoms, and each rule only if the input has
 * what it needs. The result does not depend on the order of the table. */
#pragma once

#include "analysis/rules/table.h"

/* Rules that explain each other in a cycle are never evaluated, and have no outcome. */
struct findings engine_run(const struct rule *table, size_t count, const struct result *result);
