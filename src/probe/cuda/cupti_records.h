/* Turns a buffer of CUPTI's activity records into events. */
#pragma once

#include "probe/cuda/cupti_abi.h"

/* The query calls, which are left out unless PROBE_ALL_CALLS is set. An id of 0 ends the list. */
extern const struct cupti_query {
    uint32_t domain, id;
} cupti_queries[];

/* Calls made by `own_thread` are the probe's, and left out. */
void cupti_records_read(const struct cupti *cupti, uint8_t *buffer, size_t used,
                        uint32_t own_thread);
