/* The energy breakdown: the traced GPUs' energy, divided among kernels, transfers and idle time. */
#pragma once

#include "report/data_table.h"

void energy_table_write(const struct table_writer *writer);
