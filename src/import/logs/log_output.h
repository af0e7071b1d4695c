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
    struct series_setting setting;
    struct device_table devices;
    struct process_peaks processes;
    struct names places; /* the ranks, pods or containers that line prefixes name */
    size_t unflushed;
};

/* Gives the job its times, and tells the sink of it. `interval` is the user's, or 0. */
void log_output_start(struct log_output *output, struct job *job, struct timing timing,
                      int64_t interval);

/* Numbers a rank, a pod or a container, for struct row's `place`. The first name gets 0, as rows
 * with no place do. */
int log_output_place(struct log_output *output, const char *name);

void log_output_add(struct log_output *output, const struct row *row);

/* Delivers what is left, and judges each GPU's series. `gpus` is their number if the user gave
 * it, or 0. */
void log_output_finish(struct log_output *output, size_t gpus);
void log_output_free(struct log_output *output);
