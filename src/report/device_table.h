/* The devices: GPUs, hosts and other power meters, with their readings and energy. */
#pragma once

#include "analysis/result/result.h"
#include "report/data_table.h"

/* The GPUs. A displayed table leaves out any GPU that only a trace knows: it has no readings. */
void device_table_write_gpus(const struct table_writer *writer);

/* Where the time of each traced GPU went. Communication and copies count only while no kernel
 * overlaps them. JSON has these figures in its list of GPUs. */
void device_table_write_busy(const struct table_writer *writer);

/* The hosts, and then the other power meters. Only JSON has these tables. */
void device_table_write_others(const struct table_writer *writer);

/* A JSON object with the mean, minimum and maximum of each of the device's metrics. */
struct table_cell device_table_metrics(const struct device_result *device);
