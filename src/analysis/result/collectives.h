/* The collectives of MPI and of the GPUs, by operation and group size, and who waited for whom in
 * the GPUs'. docs/collectives.md gives the methods. Times are in nanoseconds. */
#pragma once

#include <stdint.h>

#include "analysis/stats/interval.h"
#include "base/memory.h"
#include "timeline/event_names.h"

/* The figures are sums over all the traced GPUs or ranks, and times include waiting for peers. */
struct collective_row {
    enum communication operation; /* communication_name() gives its name */
    bool is_mpi;                  /* otherwise it is the GPUs' */
    int ranks;                    /* in the group; 0 if the trace does not say */
    int64_t count;
    int64_t time; /* -1 if only the calls were traced, and not their kernels */
    int64_t wait; /* the part of `time` before the last peer came; -1 if that is unknown */
    /* Of the calls that state a size. A call's bytes are its whole buffer, as nccl-tests counts
     * them: what an all-gather gathers, and what a reduce-scatter starts from. */
    int64_t sized_count, sized_time, bytes;
    double bus_bytes_per_second; /* of those calls; NaN if unknown */
};

/* One GPU's part in the collectives whose kernels could be paired with its peers'. */
struct peer_waits {
    bool is_known;
    int rank;
    int64_t wait;                 /* its own */
    int64_t caused_wait;          /* the others', where it came last */
    ARRAY(struct interval) spans; /* of its own, by start */
};

/* A group's calls whose transfers took much longer than the same ones did elsewhere in the job. */
struct slow_collective {
    struct collective_row like; /* only its operation, ranks and bytes; those are one call's */
    int64_t count, all_count;   /* of the group's slow calls, and of all its calls; 0 if none is */
    int64_t time, usual_time;   /* of one transfer: the slow ones' median, and the reference */
    int64_t excess;             /* of all the slow calls, for one rank */
    bool is_other_group_faster; /* otherwise the same group was, at other times */
    struct interval when;
    ARRAY(int) ranks; /* of the group, in order */
};

struct collective_rows {
    ARRAY(struct collective_row) rows;  /* the longest total time first */
    ARRAY(struct peer_waits) by_device; /* by their traced ids */
    struct slow_collective slowest;
};

/* The bus bandwidth of moving `bytes` in `time`, as nccl-tests defines it; NaN if it is unknown. */
double collective_bus_rate(const struct collective_row *row, double bytes, double time);

void collective_rows_free(struct collective_rows *collectives);
