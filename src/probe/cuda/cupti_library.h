/* Finds the CUPTI that goes with the job's CUDA, and becomes its subscriber. */
#pragma once

#include <stdbool.h>

#include "probe/cuda/cupti_abi.h"

/* Returns the subscriber's handle, or NULL after telling the user why not and what to do. */
void *cupti_library_open(struct cupti *cupti, cupti_callback *callback);

const char *cupti_status_text(const struct cupti *cupti, uint32_t status);
