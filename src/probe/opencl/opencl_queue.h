/* Records an OpenCL command when it completes, with its times converted to the host's clock. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include "model/event.h"

/* The dispatch table of the next layer down. The probe makes all its own calls through it. */
extern const cl_icd_dispatch *opencl;

/* Records `work` once `command` completes. The caller fills in all of `work` except its times,
 * device and track. `call` is the API call that enqueued it, timed by CLOCK_MONOTONIC. This
 * function retains `command` itself. */
void opencl_follow(cl_command_queue queue, cl_event command, const struct event *work,
                   const char *name, const struct event *call);

/* Waits briefly for the commands that have not ended, and counts the rest as lost. */
void opencl_finish(void);
