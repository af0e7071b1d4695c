/* The last stage of reading a log: rows that have their time go to their device, and to the sink.
 */
#pragma once

#include "base/names.h"
#include "import/logs/device_table.h"
#include "import/logs/lookahead.h"
#include "import/logs/process_peaks.h"

/* Zero it, and set `sink` and `setting.notes`. */
struct log_output {
    struct sink *sink;
    struct log_series_setting setting;
    struct device_table devices;
    struct process_peaks processes;
    struct names places; /* the ranks, pods or containers that line prefixes name */
    size_t unflushed;
};

/* Sets the job's start, interval and clock, and sends the job to the sink. `interval` is the value
 * of -i, or 0. */
void log_output_start(struct log_output *output, struct job *job, struct timing timing,
                      int64_t interval);

/* Returns the number of a rank, a pod or a container, for struct row's `place`. Numbers start at 0,
 * and an empty name gets 0 too. */
int log_output_place(struct log_output *output, const char *name);

void log_output_add(struct log_output *output, const struct row *row);

/* Delivers what is left, and calls log_series_finish() for each device. `gpus` is the value of
 * --gpus, or 0. */
void log_output_finish(struct log_output *output, size_t gpus);
void log_output_free(struct log_output *output);
