/* The rules, which turn a finished result into findings. table.h lists them. */
#pragma once

#include "analysis/result/findings.h"

struct result;

/* Evaluates every rule. The findings point to the result's devices, so it must outlive them. */
struct findings rules_evaluate(const struct result *result);
