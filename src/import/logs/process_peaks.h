/* The processes in a log's tables. Their memory is held back to the end: nvidia-smi cuts a long
 * figure short, and a process whose largest one was cut has no known peak. */
#pragma once

#include "base/map.h"
#include "model/sink.h"

struct process_peak {
    struct process process;
    bool cut;
};

/* It starts zeroed. */
struct process_peaks {
    ARRAY(struct process_peak) list;
    struct map by_pid; /* from a device and a pid to a place in the list, plus one */
};

/* Tells the sink of a process that is new. The sink must already know its device. */
void process_peaks_add(struct process_peaks *peaks, const struct process *process, bool cut,
                       struct sink *sink);

/* Tells the sink each process's peak. */
void process_peaks_deliver(struct process_peaks *peaks, struct sink *sink);
void process_peaks_free(struct process_peaks *peaks);
