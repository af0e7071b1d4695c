/* nvtx-pairs COUNT: pushes and pops an NVTX range that often. It prints the nanoseconds that a pair
 * took, those of two reads of the cycle counter, and the Unix time at which it ends. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/core/layout.h"

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    struct timespec now;

    nvtxMarkA("loaded");
    int64_t began = probe_monotonic();
    for (long i = 0; i < 2 * count; i++)
        probe_ticks(true);
    int64_t floor_ended = probe_monotonic();
    for (long i = 0; i < count; i++) {
        nvtxRangePushA("a range of work");
        nvtxRangePop();
    }
    int64_t ended = probe_monotonic();
    clock_gettime(CLOCK_REALTIME, &now);
    printf("pairs %.2f %.2f %ld.%09ld\n", (double)(ended - floor_ended) / (double)count,
           (double)(floor_ended - began) / (double)count, (long)now.tv_sec, now.tv_nsec);
    return 0;
}
