/* Turns a buffer of CUPTI's activity records into events. */
#pragma once

#include "probe/cupti_abi.h"

/* Calls made by `own_thread` are the probe's, and left out. */
void cupti_records_read(const struct cupti *cupti, uint8_t *buffer, size_t used,
                        uint32_t own_thread);
