/* What a GPU can do: its size, its generation and its peak rates. docs/operators.md lists the
 * models whose peaks are known, and the source. */
#pragma once

#include "model/fact.h"

/* The number format in which a product's multiplications are done, the widest first. */
enum precision {
    PRECISION_UNKNOWN,
    PRECISION_FP64,
    PRECISION_FP32,
    PRECISION_TF32,
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_FP8,
    PRECISIONS,
};

struct card {
    int multiprocessors;              /* -1 if unknown */
    int compute_major, compute_minor; /* likewise */
    double peaks[PRECISIONS];         /* of dense products, in FLOP/s; 0 if unknown */
    double bandwidth;                 /* of its memory, in bytes a second; 0 if unknown */
};

/* What the device fact states, and what its model's name adds. The name adds nothing to a GPU that
 * `is_divided` among several users, or that states another number of SMs than the model has. */
struct card card_of(const struct device *gpu, bool is_divided);
