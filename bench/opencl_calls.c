/* A library for stacks.py. It makes traced calls that do next to nothing, from wherever it is
 * called. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "probe/core/layout.h"

/* Returns the nanoseconds that each took. */
double time_calls(cl_command_queue queue, long count)
{
    int64_t began = probe_monotonic();

    for (long i = 0; i < count; i++)
        clFlush(queue);
    return (double)(probe_monotonic() - began) / (double)count;
}
