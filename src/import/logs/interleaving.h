/* Detects that the samples of what seems to be one GPU were written by several processes in turn,
 * as when `srun nvidia-smi -l` logs every node's GPU 0 to one file. */
#pragma once

#include "import/logs/row.h"

enum interleaving_verdict { INTERLEAVING_NONE, INTERLEAVING_POSSIBLE, INTERLEAVING_CERTAIN };

enum { INTERLEAVING_METRICS = 4 };

/* What is kept of a sample. */
struct interleaving_sample {
    int64_t time;
    size_t line, headers;
    double value[INTERLEAVING_METRICS];
};

/* It starts zeroed. */
struct interleaving {
    enum interleaving_verdict verdict;
    size_t writers; /* how many processes seem to take turns */
    int64_t period; /* in ns, of one round of the writers, if the times show it; otherwise 0 */
    size_t line;    /* the line of the first sign */

    size_t samples;
    size_t opening_headers;      /* the headers that came before any writer's second sample */
    bool precise, once_a_second; /* if either is set, a repeated time proves a second writer */
    ARRAY(struct interleaving_sample) window;
};

/* `time` is 0 throughout a log that has none. */
void interleaving_add(struct interleaving *interleaving, const struct row *row, int64_t time);

/* Judges the samples that are left, and frees them. The verdict stays. */
void interleaving_finish(struct interleaving *interleaving);
