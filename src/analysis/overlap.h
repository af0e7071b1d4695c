/* Finds when several GPUs worked together, and when none did, from a time log of each. */
#pragma once

#include "analysis/result/overlap.h"
#include "analysis/stats/interval.h"
#include "analysis/stats/time_log.h"

/* An entry's tag tells of the time since the entry before. */
struct overlap_logs {
    ARRAY(const struct time_log *) gpus;
    int (*busy_percent)(uint32_t tag); /* -1 if it is unknown */

    /* Optionally, logs of CPU use in percent of a core; and for each, where to add up the seconds
     * in which it kept a core busy, and no GPU was. */
    ARRAY(const struct time_log *) cpus;
    double *cpu_seconds;
};

/* Covers the part of `span` in which every GPU's use is known. */
struct overlap overlap_find(const struct overlap_logs *logs, struct interval span);
