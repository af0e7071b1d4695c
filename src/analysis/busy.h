/* Where one GPU's time went. It is given the GPU's work in time order, one file after another. */
#pragma once

#include "model/sink.h"

/* Work of a later kind counts only while none of an earlier kind runs. */
enum work_kind { WORK_COMPUTE, WORK_COMMUNICATION, WORK_COPY, WORK_KINDS };

struct interval {
    int64_t start, end;
};

enum { BUSY_BINS = 256 };

/* The time covered in each of some equal bins, which grow wider as the trace goes on. */
struct busy_curve {
    int shift;     /* a time's bin is time >> shift */
    int64_t first; /* the bin that covered[0] is */
    int64_t covered[BUSY_BINS];
};

/* Zero it. */
struct busy {
    int64_t count;
    int64_t first, last;
    int64_t total;               /* the union of all work, once finished */
    int64_t exposed[WORK_KINDS]; /* its parts */
    struct busy_curve *curve;
    bool rough; /* files overlap on this GPU, and there was too much to compare */

    int64_t covered[WORK_KINDS], until[WORK_KINDS]; /* by this kind and the earlier ones */
    int files;
    bool in_file;
    ARRAY(struct interval) stretches; /* to find what several files cover twice */
};

/* `allowance` is how many more stretches all GPUs together may keep. */
void busy_add(struct busy *busy, enum work_kind kind, struct interval work, int64_t *allowance);
void busy_end_file(struct busy *busy);
void busy_finish(struct busy *busy);

/* Gives the curve as samples of utilisation. */
void busy_play(const struct busy *busy, int device, struct sink *sink);
void busy_free(struct busy *busy);
