/* Whether events are wanted now. With --capture-range they are wanted only while the job has a
 * trigger open: an NVTX range, or cudaProfilerStart(). */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Points to the number of open triggers, which is always 1 without --capture-range. If
 * libgpuwhy-mpi.so is loaded, the counter is in that library, and libgpuwhy-probe.so shares it. */
extern _Atomic int *capture_range_count;

/* Called once, after the settings have been read. */
void capture_range_start(void);

static inline bool capture_range_is_open(void)
{
    return atomic_load_explicit(capture_range_count, memory_order_relaxed) > 0;
}

/* `change` is 1 when a trigger opens, and -1 when it closes. */
void capture_range_change(int change);

/* Has `changed` called after each change. There is one watcher at most; NULL removes it. */
void capture_range_watch(void (*changed)(void));
