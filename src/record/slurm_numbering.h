/* What the numbers in SLURM_JOB_GPUS mean on this node.
 *
 * Each is a position in slurmd's list of device files. With ConstrainDevices, the job can open only
 * those files. Without it, the files do not matter: the job is given the same numbers in
 * CUDA_VISIBLE_DEVICES or its like, and its runtime counts GPUs in an order of its own. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "model/fact.h"

enum slurm_order { SLURM_ORDER_UNKNOWN, SLURM_ORDER_OF_RUNTIME, SLURM_ORDER_OF_FILES };

struct slurm_gpu_file {
    struct device gpu; /* only its minor number or its PCI address is known */
    bool is_instance;  /* it stands for one MIG instance of that GPU */
};

struct slurm_numbering {
    enum slurm_order order;
    ARRAY(struct slurm_gpu_file) files; /* by number, with SLURM_ORDER_OF_FILES */
    struct error why_unknown;
};

/* May wait for slurmd, as slurmd_print_gres() does. */
struct slurm_numbering slurm_numbering_find(const char *node);

/* The file with this number, if it is one of this GPU's. Otherwise NULL. */
const struct slurm_gpu_file *slurm_numbering_file_of(const struct slurm_numbering *numbering,
                                                     int64_t number, const struct device *gpu);
