/* The checks behind `doctor`. Each adds a line that starts with "ok", "FIX" or "-", for what this
 * host does not have. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The first argument with which gpuwhy runs itself as a tiny CUDA program. */
#define CHECKUP_CUDA_ARGUMENT "--try-cuda"

PRINTF_LIKE(4)
void checkup_say(struct buffer *out, const char *verdict, const char *subject, const char *format,
                 ...);

/* The driver, the GPUs' readings, and the other power meters. */
void checkup_sensors(struct buffer *out);

/* The probe, CUPTI and MPI. Returns false if gpuwhy's own files are not all there. */
bool checkup_tracing(struct buffer *out);

int checkup_start_cuda(void);
