/* Where one GPU's time went. It is given the GPU's work in time order, one file after another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* Work of a later kind counts only while none of an earlier kind runs. */
enum work_kind { WORK_COMPUTE, WORK_COMMUNICATION, WORK_COPY, WORK_KINDS };

struct interval {
    int64_t start, end;
};

/* Zero it. */
struct busy {
    int64_t count;
    int64_t first, last;
    int64_t total;               /* the union of all work, once finished */
    int64_t exposed[WORK_KINDS]; /* its parts */
    bool rough;                  /* files overlap on this GPU, and there was too much to compare */

    int64_t covered[WORK_KINDS], until[WORK_KINDS]; /* by this kind and the earlier ones */
    int files;
    bool in_file;
    ARRAY(struct interval) stretches; /* to find what several files cover twice */
};

/* `allowance` is how many more stretches all GPUs together may keep. */
void busy_add(struct busy *busy, enum work_kind kind, struct interval work, int64_t *allowance);
void busy_end_file(struct busy *busy);
void busy_finish(struct busy *busy);
