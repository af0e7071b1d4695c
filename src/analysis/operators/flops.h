/* The floating-point operations in one call of a PyTorch operator. docs/operators.md has the
 * formulas. */
#pragma once

#include "analysis/operators/inputs.h"
#include "model/card.h"

struct formula;

/* NULL for an operator that has none. */
const struct formula *flops_find_formula(const char *name);

/* The input whose type is the operator's, such as a product's first matrix. */
int flops_typed_input(const struct formula *formula);

/* 0 if the inputs do not tell, or do not fit together. */
double flops_count(const struct formula *formula, const struct inputs *inputs);

/* The least that a call with FLOPs moves: each of its tensors once, in the type of the typed input.
 * 0 if that is unknown. */
double flops_count_bytes(const struct formula *formula, const struct inputs *inputs);

/* PRECISION_FP32 for a float, though it may be multiplied as TF32. */
enum precision flops_precision(const struct formula *formula, const struct inputs *inputs);
