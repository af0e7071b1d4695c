/* The checks of `diff --fail-if`, in words and in JSON. */
#pragma once

#include "analysis/diff/gate.h"
#include "report/json_put.h"

/* Appends a sentence or two, such as "step.time>5% fails: ...". */
void gate_report_describe(const struct gate_check *check, struct buffer *out);

void gate_report_put(json_object *root, const struct gate *gate);
