/* The resident memory of a set of processes, with each shared page counted once.
 *
 * The kernel's proportional set size (PSS) is exact, but reading it walks a process's page tables,
 * at about 7 ms a GiB, and holds up its mmap() calls meanwhile. So PSS is read only where sharing
 * can matter, and within a budget of CPU time. A process of over 4 GiB is never walked: its share
 * is estimated from RSS counters, which cost nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The state between readings. Zero it before the first. */
struct job_memory {
    int64_t paid_until; /* when the CPU budget allows PSS to be read again */
    bool estimated;     /* some result so far was an estimate */
};

/* In bytes. UNKNOWN if no process could be read, if the CPU budget is spent, or if the processes
 * freed much memory during the reading. */
int64_t job_memory_read(struct job_memory *memory, const int *pids, size_t count);
