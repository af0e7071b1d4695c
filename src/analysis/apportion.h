/* Divides the GPUs' energy among kernels, transfers, ranges and idleness. Each GPU is fitted alone,
 * and rows that any of them could not tell apart are given together. */
#pragma once

#include "analysis/activity.h"
#include "analysis/response.h"

struct summary;
struct device_summary;

enum portion_kind {
    PORTION_ROW,
    PORTION_GROUP,
    PORTION_IDLE,
    PORTION_UNRESOLVED,
    PORTION_REMAINDER
};

struct portion {
    enum portion_kind kind;
    double joules;
    double error; /* at 95%; NaN if it has none */
    double seconds;
    ARRAY(struct ledger_row *) rows; /* the longest first */
    bool has_idle;                   /* among what is unresolved */
};

/* Zero it. */
struct apportion {
    bool several_files;
    struct specimens specimens;

    ARRAY(struct portion) portions; /* the largest first, and they add up to `measured` */
    double measured;
    struct row_energy idle;
    bool thinned;
};

/* Fits a GPU that has both power and work, and will get no more. */
void apportion_gpu(struct summary *summary, struct device_summary *gpu);

/* Once every GPU has been, and the ledgers and the GPUs' energies are finished. */
void apportion_finish(struct summary *summary);
void apportion_free(struct apportion *apportion);

const char *portion_kind_name(enum portion_kind kind);
