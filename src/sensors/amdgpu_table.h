/* The binary gpu_metrics file of the amdgpu driver. The kernel's kgd_pp_interface.h defines it. */
#pragma once

#include <stddef.h>

#include "model/metric.h"

/* Adds the table's values to `out`. An unknown version adds nothing, and fields past `size` are
 * skipped. */
void amdgpu_table_parse(const uint8_t *table, size_t size, struct reading *out);
