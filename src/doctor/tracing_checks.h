/* Checks what `profile` needs: the probe's libraries, CUPTI, the OpenCL loader, MPI and stacks. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The first argument with which gpuwhy runs itself as a tiny CUDA program. */
#define CUDA_TRIAL_ARGUMENT "--try-cuda"

/* Appends a line for each check. Returns false if gpuwhy's own files are not all there. It forks,
 * so call it before starting any thread. */
bool tracing_checks_run(struct buffer *out);

/* The main() of that CUDA program. It prints cuInit()'s status and the path of CUPTI. */
int tracing_checks_cuda_trial(void);
