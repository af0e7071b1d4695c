/* What the GPUs computed: by the framework's operators, and by the kinds of kernel that advice is
 * about. docs/operators.md gives the methods. Times are in nanoseconds. */
#pragma once

#include "analysis/result/account.h"
#include "analysis/result/events.h"
#include "model/card.h"

/* The GPU work of some calls of an operator. */
struct operator_work {
    int64_t time, operations, calls;

    /* Of the calls whose FLOPs are known. */
    double flops;
    double bytes; /* the least that they moved; 0 if unknown */
    int64_t flops_time;

    /* Of those whose peak is known too: how long they took, and would take at the peak. */
    int64_t rated_time;
    double time_at_peak;
};

void operator_work_add(struct operator_work *work, const struct operator_work *more);

/* These are NaN if unknown. */
double operator_work_flops(const struct operator_work *work);
double operator_work_flops_per_s(const struct operator_work *work);
double operator_work_peak_share(const struct operator_work *work); /* from 0 to 1 */

struct operator_shape {
    const char *dims; /* of the inputs, in JSON: "[[8,16],[16,4]]" */
    const char *type; /* of the first input that counts, as PyTorch names it; or "" */
    struct operator_work work;
};

enum { OPERATOR_SHAPES_MAX = 20 };

struct operator_result {
    const struct stats_row *row;         /* its calls on the host */
    struct operator_work work;           /* that was launched with it innermost */
    ARRAY(struct operator_shape) shapes; /* those with the most GPU time, the most first */
};

struct operators {
    ARRAY(struct operator_result) list; /* the most GPU time first */
    int64_t host_time, gpu_time;        /* of them all */
    struct names texts;                 /* that shapes point to */
};

void operators_free(struct operators *operators);

/* Kinds of computing that could be faster. A kernel may be in several. */
enum kernel_group {
    GROUP_UNFUSED_ATTENTION, /* a softmax, and the batched products round it */
    GROUP_ELEMENTWISE,
    GROUP_PLAIN_FP32,  /* products and convolutions in FP32, off the tensor cores */
    GROUP_SMALL_GRIDS, /* kernels with fewer blocks than their GPU has SMs, while they ran alone */
    KERNEL_GROUPS,
};

/* Times are sums over kernels, whether or not they overlap. */
struct kernel_mix {
    int64_t time;         /* of all kernels */
    int64_t compute_time; /* without communication */
    struct kernel_group_result {
        int64_t time;
        struct places places; /* operators or kernels */
    } groups[KERNEL_GROUPS];

    int64_t softmax_time;          /* in unfused attention */
    int64_t fusable_time;          /* elementwise, less the longest kernel of each run */
    int64_t fp32_convolution_time; /* the part of GROUP_PLAIN_FP32 that is not products */
    int64_t product_times[PRECISIONS];
    int64_t small_grid_count;
    double unused_sm_time; /* of small grids, weighted by the share of SMs that had no block */

    struct names texts; /* the places' descriptions */
};
