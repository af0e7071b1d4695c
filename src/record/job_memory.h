/* The resident memory of a set of processes, with each shared page counted once.
 *
 * The kernel's proportional set size (PSS) is exact, but reading it walks a process's page tables,
 * at about 7 ms a GiB, and holds up its mmap() calls meanwhile. So it is read only where sharing
 * can matter, within a budget of CPU time, and never of a large process. Those are estimated from
 * counters that cost nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The state between readings. Zero it before the first. */
struct job_memory {
    int64_t paid_until; /* when the CPU budget allows PSS to be read again */
    bool estimated;     /* some result so far was an estimate */
};

/* In bytes. UNKNOWN if the budget is spent, or if the processes gave up much memory meanwhile. */
int64_t job_memory_read(struct job_memory *memory, const int *pids, size_t count);
