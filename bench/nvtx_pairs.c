/* nvtx-pairs COUNT [NAMES]: pushes and pops an NVTX range that often. With NAMES, one buffer holds
 * each of that many names in turn, as when a program formats them. It prints the nanoseconds that a
 * pair took, those of two reads of the cycle counter, and the Unix time at which it ends. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#include "probe/core/layout.h"

struct name {
    char text[32];
};

static struct name buffer = {"a range of work"};

/* The time that writing the names takes is not the tracer's, so the floor's loop does it too. */
static inline void write_name(const struct name *names, long count, long *next)
{
    if (count > 0) {
        buffer = names[*next];
        *next = *next + 1 < count ? *next + 1 : 0;
    }
    __asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    long name_count = argc > 2 ? strtol(argv[2], NULL, 10) : 0, next = 0;
    struct name *names = calloc((size_t)name_count + 1, sizeof *names);
    struct timespec now;

    for (long i = 0; names && i < name_count; i++)
        snprintf(names[i].text, sizeof names[i].text, "layer %d of the model", (int)(i % 10000000));
    if (!names)
        return 1;
    nvtxMarkA("loaded");
    int64_t began = probe_monotonic();
    for (long i = 0; i < count; i++) {
        write_name(names, name_count, &next);
        probe_ticks(true);
        probe_ticks(true);
    }
    int64_t floor_ended = probe_monotonic();
    for (long i = 0; i < count; i++) {
        write_name(names, name_count, &next);
        nvtxRangePushA(buffer.text);
        nvtxRangePop();
    }
    int64_t ended = probe_monotonic();
    clock_gettime(CLOCK_REALTIME, &now);
    printf("pairs %.2f %.2f %ld.%09ld\n", (double)(ended - floor_ended) / (double)count,
           (double)(floor_ended - began) / (double)count, (long)now.tv_sec, now.tv_nsec);
    free(names);
    return 0;
}
